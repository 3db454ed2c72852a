"""The contract, against real servers with a real model that is too small to judge well."""

import math
from dataclasses import replace

import pytest

from finegrade.backends import open_backend
from finegrade.content import Image
from finegrade.errors import ContextError, InputError, SetupError
from tests.support import llama, ollama
from tests.support.backends import DIRECT, REASONED

ALPHABET = replace(
    DIRECT, shared=("Recite the alphabet.",), question="", prefill="A B C D E", temperature=0
)


@pytest.fixture(scope="module")
def ollama_host(tmp_path_factory):
    with ollama.serve(tmp_path_factory.mktemp("ollama")) as host:
        yield host


@pytest.fixture(params=["llama.cpp", "ollama"])
def served(request, monkeypatch):
    """A back end that knows only the server's address, and the context that it should find."""
    if request.param == "ollama":
        url, context = f"http://{request.getfixturevalue('ollama_host')}/v1", ollama.CONTEXT
    else:
        url, context = request.getfixturevalue("llama_server"), llama.CONTEXT_PER_SLOT
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    return open_backend(), context


async def test_the_server_is_recognised(served):
    backend, context = served
    profile = await backend.profile()
    assert (profile.context, profile.price) == (context, None)
    assert profile.concurrency < 64


async def test_the_model_continues_a_prefill_and_gives_twenty_alternatives(served):
    reply = await served[0].complete(ALPHABET)
    assert reply.text == "".join(token.text for token in reply.tokens) == " F G H"
    assert (reply.finish, reply.usage.output_tokens) == ("length", 3)
    assert 15 < reply.usage.input_tokens < 60
    alternatives = reply.tokens[0].alternatives
    assert len(alternatives) == 20
    assert 0.5 < sum(math.exp(logprob) for _, logprob in alternatives) <= 1.001


async def test_text_comes_without_logprobs_when_there_are_no_labels(served):
    reply = await served[0].complete(replace(REASONED, max_tokens=6, labels=(), temperature=0))
    assert reply.text
    assert not reply.tokens


async def test_a_long_prompt_is_refused_and_not_cut(served):
    backend, context = served
    with pytest.raises(ContextError):
        await backend.complete(replace(DIRECT, shared=("word " * (context + 50),)))


async def test_a_text_model_refuses_images(served):
    with pytest.raises(InputError, match="reads only text"):
        await served[0].complete(replace(DIRECT, shared=(Image(b"picture", "image/png"),)))


async def test_llama_server_reports_its_cache_and_the_size_of_an_overflow(
    llama_server, monkeypatch
):
    monkeypatch.setenv("LLAMACPP_BASE_URL", llama_server)
    backend = open_backend("llamacpp")
    await backend.complete(DIRECT)
    assert (await backend.complete(DIRECT)).usage.cached_input_tokens > 10
    with pytest.raises(ContextError) as caught:
        await backend.complete(replace(DIRECT, shared=("word " * 5000,)))
    assert caught.value.limit == llama.CONTEXT_PER_SLOT
    assert 5000 < caught.value.used < 5100


async def test_ollama_names_a_model_that_it_lacks(ollama_host, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama_host)
    with pytest.raises(SetupError, match="'absent' not found"):
        await open_backend("ollama:absent").complete(DIRECT)
