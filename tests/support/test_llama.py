import openai
import pytest

from tests.support.llama import MODEL


def test_the_converted_model_agrees_with_its_source(llama_server):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    messages = [{"role": "user", "content": "Which is larger, 12 or 345? Answer in one word."}]
    with openai.OpenAI(base_url=llama_server, api_key="none") as client:
        reply = client.chat.completions.create(
            model=MODEL, messages=messages, max_tokens=1, logprobs=True, top_logprobs=3
        )
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)(**prompt).logits
    exact = logits[0, -1].log_softmax(-1)

    assert reply.usage.prompt_tokens == prompt["input_ids"].shape[1]
    alternatives = reply.choices[0].logprobs.content[0].top_logprobs
    # Within a factor of two: 8 bits move so small a model by up to 0.4, and differently by CPU.
    assert [a.logprob for a in alternatives] == pytest.approx(
        [exact[tokenizer.encode(a.token)].item() for a in alternatives], abs=0.7
    )
