"""Requests for the embedded engine, and plain transformers to check its answers against."""

import math

import torch
import transformers

from finegrade.backends.protocol import Request

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {
    "vocab_size": 49152,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "initializer_range": 0.2,  # large enough that a wrong mask changes the output
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}


def ask(*shared, question="Is it right?", labels=("A", "B", "C"), prefill="<score>", **settings):
    settings = {"max_tokens": 1} | settings
    return Request("You judge.", shared, question, prefill=prefill, labels=labels, **settings)


def write(*shared, **settings):
    return ask(*shared, labels=(), prefill="", **{"max_tokens": 6} | settings)


def logprobs(reply):
    (token,) = reply.tokens
    return dict(token.alternatives)


class Reference:
    """One full float32 pass for every sequence, with nothing shared."""

    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )

    def ids(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def prompt(self, request):
        messages = [
            {"role": "system", "content": request.system},
            {"role": "user", "content": "".join(request.shared) + request.question},
        ]
        text = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        return self.ids(text + request.prefill)

    @torch.inference_mode()
    def after(self, tokens):
        logits = self.model(torch.tensor([tokens]), use_cache=False, logits_to_keep=1).logits
        return logits[0, -1].double().softmax(0)

    def letters(self, request):
        """Log probabilities of one-token labels, as `A`, as ` A`, and as a space and then `A`."""
        prompt, (space,) = self.prompt(request), self.ids(" ")
        here, spaced = self.after(prompt), self.after([*prompt, space])
        return {
            label: math.log(
                here[self.ids(label)]
                + here[self.ids(f" {label}")]
                + here[space] * spaced[self.ids(label)]
            )
            for label in request.labels
        }
