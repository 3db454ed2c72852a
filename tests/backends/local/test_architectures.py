import asyncio

import pytest

from finegrade.backends.local import LocalBackend
from tests.support.local import Reference, ask, logprobs, write

WINDOW = {"sliding_window": 8}
MIXED = WINDOW | {"head_dim": 8, "layer_types": ["sliding_attention", "full_attention"]}
MAMBA = {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16}


@pytest.mark.parametrize(
    ("kind", "settings", "shares"),
    [
        ("granite", {"logits_scaling": 2.0, "tie_word_embeddings": True}, True),
        ("qwen2", {}, True),
        ("gpt2", {}, True),
        ("mistral", WINDOW, True),
        ("mixtral", {"num_local_experts": 2}, True),
        ("gemma3_text", MIXED, True),
        ("gemma2", MIXED | {"attn_logit_softcapping": 2.0}, False),
        ("bloom", {}, False),
        ("mamba", {}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("falcon_h1", MAMBA, False),
    ],
)
async def test_matches_a_plain_float32_pass(tiny, kind, settings, shares):
    folder = tiny(kind, **settings)
    backend, reference = LocalBackend(folder, device="cpu"), Reference(folder)
    requests = [ask("What is 6 x 7? ", a, question=q) for a in ("42. ", "41. ") for q in "XY"]
    *replies, written = await asyncio.gather(
        *map(backend.complete, [*requests, write("Count.", temperature=0, max_tokens=3)])
    )
    for request, reply in zip(requests, replies, strict=True):
        assert logprobs(reply) == pytest.approx(reference.letters(request), abs=2e-4)
    assert any(reply.usage.cached_input_tokens for reply in replies) == shares
    tokens = reference.prompt(write("Count."))
    for _ in range(3):
        tokens.append(int(reference.after(tokens).argmax()))
    assert written.text == reference.tokenizer.decode(tokens[-3:])
