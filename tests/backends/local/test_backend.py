import asyncio
import logging
import math
import os
import shutil
import subprocess
import sys

import pytest

from finegrade.backends.local import LocalBackend, checkpoint
from finegrade.backends.protocol import Backend
from finegrade.content import Image
from finegrade.errors import ContextError, InputError, SetupError
from finegrade.usage import Usage
from tests.support.local import SMALL, Reference, ask, logprobs, write


def run(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


async def test_a_real_model_matches_a_plain_float32_pass():
    backend, reference = LocalBackend(SMALL, device="cpu"), Reference(SMALL)
    requests = [ask("What is 6 x 7? ", answer) for answer in ("42. ", "41. ")]
    replies = await asyncio.gather(*map(backend.complete, requests))
    for request, reply in zip(requests, replies, strict=True):
        expected = reference.letters(request)
        assert logprobs(reply) == pytest.approx(expected, abs=1e-3)
        assert (reply.text, reply.readout) == (max(expected, key=expected.get), "exact")
        assert reply.usage.input_tokens == len(reference.prompt(request))


async def test_a_real_model_ends_its_turn():
    request = write(question="Say only the word hello.", temperature=0, max_tokens=40)
    reply = await LocalBackend(SMALL).complete(request)
    assert reply.finish == "stop"
    assert "hello" in reply.text.lower()
    assert "<|im_end|>" not in reply.text


async def test_profile(llama):
    backend = LocalBackend(llama)
    profile = await backend.profile()
    assert isinstance(backend, Backend)
    assert (profile.name, profile.context, profile.warmups) == (f"local:{llama}", 2048, 0)
    assert profile.exact and profile.prefill and profile.embedded
    assert profile.price(Usage(input_tokens=10**6)) == 0


def test_a_profile_imports_no_torch(llama):
    script = (
        "import asyncio, sys; from finegrade.backends.local import LocalBackend\n"
        "backend = LocalBackend(sys.argv[1]); backend.forecast(10**9)\n"
        "print(asyncio.run(backend.profile()).exact, {'torch', 'transformers'} & set(sys.modules))"
    )
    assert run(script, llama).stdout == "True set()\n"


async def test_identity_follows_the_files_and_the_precision(llama, tmp_path):
    folder = shutil.copytree(llama, tmp_path / "model")

    async def identity(**options):
        return (await LocalBackend(folder, **options).profile()).identity

    first = await identity()
    assert first == await identity() != await identity(dtype="bfloat16")
    os.utime(folder / "model.safetensors", (0, 0))
    assert first != await identity()


async def test_what_cannot_be_loaded_is_a_setup_error(llama, tmp_path, monkeypatch):
    with pytest.raises(SetupError, match="Cannot find the model"):
        await LocalBackend(str(tmp_path / "no" / "such" / "folder")).profile()
    with pytest.raises(SetupError, match=r"config\.json"):
        await LocalBackend(str(tmp_path)).profile()
    folder = shutil.copytree(llama, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(SetupError, match="Cannot load the model"):
        await LocalBackend(folder).complete(ask())
    with pytest.raises(SetupError, match="abacus"):
        await LocalBackend(llama, device="abacus").complete(ask())
    monkeypatch.setattr(checkpoint, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"pip install .*\[local\]"):
        await LocalBackend(llama).profile()


def test_an_unknown_precision_is_refused():
    with pytest.raises(InputError, match="bfloat16"):
        LocalBackend(dtype="int4")


async def test_a_chosen_precision_is_used(llama):
    exact = logprobs(await LocalBackend(llama, device="cpu").complete(ask()))
    rough = logprobs(await LocalBackend(llama, device="cpu", dtype="bfloat16").complete(ask()))
    assert rough == pytest.approx(exact, abs=0.2)
    assert rough != pytest.approx(exact, abs=1e-5)


async def test_a_bad_request_fails_alone(llama):
    backend = LocalBackend(llama)
    requests = [ask(" word" * 3000), ask(Image(b"", "image/png")), ask("Fine \ud800.")]
    long, picture, fine = await asyncio.gather(
        *map(backend.complete, requests), return_exceptions=True
    )
    assert isinstance(long, ContextError) and long.limit == 2048 and 3000 < long.used < 3100
    assert isinstance(picture, InputError) and "reads only text" in str(picture)
    assert all(map(math.isfinite, logprobs(fine).values()))


async def test_samples_follow_their_seeds_and_share_the_prompt(llama):
    backend = LocalBackend(llama)
    await backend.profile()  # else each request finds the model on a thread, and they lose order
    requests = [write("Tell a tale.", seed=seed) for seed in (1, 2, 1)]
    one, two, again = await asyncio.gather(*map(backend.complete, requests))
    assert one.text == again.text != two.text
    assert (one.finish, one.usage.output_tokens) == ("length", 6)
    assert two.usage.uncached_input_tokens <= 1


async def test_writing_stops_at_the_end_of_the_context(tiny):
    backend = LocalBackend(tiny("gpt2", max_position_embeddings=40))
    reply = await backend.complete(write(max_tokens=100))
    assert (reply.finish, reply.usage.tokens) == ("length", 40)


async def test_a_long_job_is_announced_once(tiny, caplog):
    backend = LocalBackend(tiny(), device="cpu")
    with caplog.at_level(logging.WARNING, "finegrade"):
        for tokens, warnings in [(100, 0), (10**11, 1), (10**11, 1)]:
            backend.forecast(tokens)
            await backend.complete(ask())
            assert len(caplog.messages) == warnings
    assert "on the CPU" in caplog.text and "OPENAI_BASE_URL" in caplog.text


INTERRUPTED = """
import asyncio, signal, sys
from finegrade.backends.local import LocalBackend
from finegrade.backends.protocol import Request

async def main(backend):
    jobs = [backend.complete(Request("", (), "Go.", n, seed=n)) for n in (2, *range(1900, 1920))]
    short, *long = map(asyncio.ensure_future, jobs)
    await short
    signal.raise_signal(signal.SIGINT)
    await asyncio.gather(*long)

try:
    asyncio.run(main(LocalBackend(sys.argv[1])))
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_ends_a_program_quietly(llama):
    result = run(INTERRUPTED, llama)
    assert (result.returncode, result.stdout, result.stderr) == (0, "interrupted\n", "")
