"""What every provider must do, through its official SDK."""

import base64
import json
import logging
import traceback
from dataclasses import replace

import pytest

import finegrade
from finegrade.backends import ENDPOINTS
from finegrade.content import Image
from finegrade.errors import (
    ContextError,
    InputError,
    RateLimitError,
    RequestError,
    SetupError,
    TransientError,
)
from tests.support import providers
from tests.support.backends import DIRECT, KEY, REASONED, SHARED, settle, shares
from tests.support.providers import RESET, Answer, refusal

PICTURE = Image(b"not really a picture", "image/png")


@pytest.fixture(params=list(ENDPOINTS))
def row(request):
    return ENDPOINTS[request.param]


@pytest.fixture
async def backend(row, connect):
    opened = connect(row.name)
    await opened.profile()
    return opened


async def test_a_direct_request_gives_the_distribution_and_its_usage(row, backend, server):
    profile, reply = await backend.profile(), await backend.complete(DIRECT)
    assert profile.name.startswith(f"{row.name}:")
    assert "A" in reply.text
    if profile.logprobs:
        assert shares(reply) == pytest.approx(providers.SHARES)
        assert "".join(token.text for token in reply.tokens) == reply.text
    else:
        assert not reply.tokens
    assert reply.usage.input_tokens == providers.INPUT
    assert reply.usage.output_tokens == providers.OUTPUT
    assert reply.usage.cached_input_tokens == (0 if row.name == "ollama" else providers.CACHED)
    assert reply.usage.cache_write_tokens == (providers.WRITTEN if row.breakpoints else 0)
    [call] = server.asked
    assert any(KEY in value for value in call.headers.values())


async def test_a_score_comes_out_at_the_top(backend):
    score = await finegrade.ascore(
        "Add 2 and 2.", "4", criteria="It is right.", model=backend, scale="A-C", reasoning=False
    )
    assert score.value == pytest.approx(0.65 if (await backend.profile()).logprobs else 1.0)


async def test_a_reasoned_request_gives_text_and_logprobs_only_for_labels(backend):
    profile = await backend.profile()
    if not profile.writes:
        with pytest.raises(SetupError, match="writes no text"):
            await backend.complete(replace(REASONED, labels=()))
        return
    reply = await backend.complete(REASONED)
    assert (reply.text, reply.finish) == ("".join(providers.VERDICT), "stop")
    assert bool(reply.tokens) == profile.logprobs
    assert not (await backend.complete(replace(REASONED, labels=()))).tokens


async def test_text_and_images_arrive_in_order(backend, server):
    await backend.complete(replace(DIRECT, shared=("before \ud83d", PICTURE, "after")))
    sent = json.dumps(server.asked[0].body)
    assert base64.b64encode(PICTURE.data).decode() in sent
    assert "Be strict." in sent
    assert sent.index("before ?") < sent.index("after") < sent.index("Score it.")


async def test_each_failure_has_its_kind_and_costs_one_call(backend, server):
    overflow = "maximum context length is 4096 tokens. However, your messages resulted in 5000"
    for answer, kind in [
        (refusal("slow down", 429), RateLimitError),
        (refusal("oops", 500), TransientError),
        (refusal("overloaded", 529), TransientError),
        (Answer(502, b"<html>Bad gateway</html>"), TransientError),
        (refusal("upstream failed", 200), TransientError),
        (Answer(200, b'{"choices": [{"mess'), TransientError),
        (Answer(200, b"\xff\xfe\x00"), TransientError),
        (Answer(200, b""), TransientError),
        (Answer(200, {}), TransientError),
        (Answer(200, []), TransientError),
        (Answer(200, b"{", length=100), TransientError),
        (RESET, TransientError),
        (refusal(overflow), ContextError),
        (refusal("image input is not supported", 500), InputError),
        (refusal("blocked", code="content_filter"), RequestError),
    ]:
        server.rule = lambda call, answer=answer: answer
        server.calls.clear()
        with pytest.raises(kind) as caught:
            await backend.complete(DIRECT)
        assert (type(caught.value), len(server.calls)) == (kind, 1), answer
    server.rule = lambda call: None
    assert (await backend.complete(DIRECT)).text


async def test_retry_after_is_passed_on(backend, server):
    server.rule = lambda call: Answer(429, {"error": {"message": "wait"}}, {"Retry-After": "7"})
    with pytest.raises(RateLimitError) as caught:
        await backend.complete(DIRECT)
    assert caught.value.retry_after == 7


@pytest.mark.parametrize("status", [401, 402, 404])
async def test_a_setup_error_names_the_variable_and_never_the_key(
    row, backend, server, status, caplog
):
    caplog.set_level(logging.DEBUG)
    server.rule = lambda call: refusal(f"no luck with {KEY}", status)
    with pytest.raises(SetupError) as caught:
        await settle(backend, DIRECT)
    assert "no luck with [key]" in str(caught.value)
    assert (row.url_variable if status == 404 else row.key_variables[0]) in str(caught.value)
    shown = traceback.format_exception(caught.value), backend, await backend.profile(), caplog.text
    assert KEY not in repr(shown)


async def test_a_bad_request_fails_alone_and_teaches_nothing(backend, server):
    before = await backend.profile()
    server.rule = lambda call: refusal("no")
    with pytest.raises(RequestError, match="400: no") as caught:
        await settle(backend, replace(DIRECT, shared=(*SHARED, "odd")))
    assert not isinstance(caught.value, TransientError)
    assert await backend.profile() == before
