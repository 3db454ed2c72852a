"""A server refuses something; the back end adapts once and remembers."""

import asyncio
import itertools
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.backends import ENDPOINTS
from finegrade.backends.learner import Learner
from finegrade.backends.plan import extra_output, make_plan
from finegrade.errors import AdaptedError, RequestError
from tests.support.backends import DIRECT, REASONED, settle, shares
from tests.support.providers import SHARES, Answer, refusal, reply_to


def prefilled(body):
    return body["messages"][-1]["role"] == "assistant"


# What is refused, and the words that a server uses for it.
REFUSALS = {
    "prefill": (prefilled, "This model does not support assistant message prefill."),
    "vendor field": (
        lambda b: "chat_template_kwargs" in b,
        "Unrecognized request argument supplied: chat_template_kwargs",
    ),
    "top_logprobs": (
        lambda b: b.get("top_logprobs", 0) > 5,
        "Invalid value for 'top_logprobs': must be less than or equal to 5.",
    ),
    "logprobs": (lambda b: "logprobs" in b, "Unsupported parameter: 'logprobs'"),
    "max_tokens": (
        lambda b: "max_tokens" in b,
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    ),
    "small limit": (
        lambda b: b.get("max_tokens", 16) < 16,
        "Invalid 'max_tokens': integer below minimum value. Expected a value >= 16, but got 3.",
    ),
    "temperature": (lambda b: "temperature" in b, "Unsupported parameter: 'temperature'"),
}
ODD_WORDS = ["", "max_tokens was reached", "max_tokens 300", "logprobs 3 2", "thinking mode only"]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("what", REFUSALS)
async def test_a_crowd_that_meets_one_refusal_loses_only_that(connect, server, what, named):
    backend = connect("compatible")
    refuses, words = REFUSALS[what]
    server.rule = lambda call: refuses(call.body) and refusal(words if named else "Bad request")
    crowd = [replace(DIRECT, seed=seed) for seed in range(64 if what == "prefill" else 8)]
    await asyncio.gather(*(settle(backend, request) for request in crowd))
    if named:
        assert len(server.asked) <= 2 * len(crowd)

    server.calls.clear()
    await backend.complete(DIRECT)
    [call] = server.asked
    if what == "small limit" and not named:
        return  # doing without the prefill lifts the limit too, and is tried first
    profile = await backend.profile()
    assert (profile.prefill is False) == (what == "prefill") == (not prefilled(call.body))
    assert profile.logprobs == (what != "logprobs")
    assert call.body.get("top_logprobs") == {"top_logprobs": 5, "logprobs": None}.get(what, 20)
    assert ("temperature" in call.body) == (what != "temperature")
    assert ("chat_template_kwargs" in call.body) == (what != "vendor field")
    assert ("max_completion_tokens" in call.body) == (what == "max_tokens")


async def test_several_unnamed_refusals_are_all_found(connect, server):
    backend = connect("compatible")
    rules = [REFUSALS[what][0] for what in ("vendor field", "prefill", "top_logprobs")]
    server.rule = lambda call: any(rule(call.body) for rule in rules) and refusal("Bad request")
    for _ in rules:
        assert shares(await settle(backend, DIRECT)) == pytest.approx(SHARES)
    await backend.complete(DIRECT)
    assert "temperature" in server.asked[-1].body


async def test_without_its_prefill_a_request_gets_room_for_the_tags(connect, server):
    await connect("openai").complete(DIRECT)
    [call] = server.asked
    assert not prefilled(call.body)
    assert call.body["max_completion_tokens"] >= 32


async def test_once_all_has_worked_a_bad_request_costs_one_call(connect, server):
    backend = connect("compatible")
    await backend.complete(DIRECT)
    server.rule = lambda call: refusal("Bad request")
    with pytest.raises(RequestError) as caught:
        await backend.complete(DIRECT)
    assert not isinstance(caught.value, AdaptedError)


async def test_a_candidate_quoted_in_an_error_cannot_turn_logprobs_off(connect, server):
    backend = connect("compatible")
    await backend.complete(DIRECT)
    server.rule = lambda call: refusal(f"Cannot parse: {call.body['messages'][1]}")
    with pytest.raises(RequestError):
        await settle(backend, replace(DIRECT, shared=("logprobs are not supported",)))
    assert (await backend.profile()).logprobs


async def test_a_cap_on_output_is_kept(connect, server):
    words = "max_tokens is too large: 4096. This model supports at most 2048 completion tokens."
    server.rule = lambda call: call.body["max_tokens"] > 2048 and refusal(words)
    await settle(connect("compatible"), REASONED)
    assert [call.body["max_tokens"] for call in server.asked] == [4096, 2048]


async def test_a_template_without_a_system_role_gets_it_from_the_user(connect, server):
    def rule(call):
        return len(call.body["messages"]) > 1 and refusal("System role not supported", 500)

    server.rule = rule
    await settle(connect("compatible"), REASONED)
    assert server.asked[-1].body["messages"][0]["content"].startswith("Be strict.\n\n<task>")


async def test_an_older_openai_model_loses_effort_and_breakpoints_only(connect, server):
    def rule(call):
        for field in ("reasoning_effort", "prompt_cache_breakpoint"):
            if field in json.dumps(call.body):
                return refusal(f"Unknown parameter: '{field}'.", param=field)
        return None

    server.rule = rule
    assert (await settle(connect("openai"), DIRECT)).tokens
    body = server.asked[-1].body
    assert "prompt_cache_key" in body
    assert "prompt_cache_options" not in body
    assert body["max_completion_tokens"] < 100


async def test_a_model_that_must_think_gets_room(connect, server):
    words = "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
    server.rule = lambda call: "reasoning_effort" in call.body and refusal(words)
    backend = connect("openai")
    await settle(backend, DIRECT)
    limit = server.asked[-1].body["max_completion_tokens"]
    assert 8000 < limit <= DIRECT.max_tokens + (await backend.profile()).extra_output


async def test_a_model_seen_to_think_gets_room_only_where_it_does(connect, server):
    def rule(call):
        reply = reply_to(call)
        if "chat_template_kwargs" not in call.body:
            reply["choices"][0]["message"]["reasoning_content"] = "Hmm."
        return Answer(200, reply)

    server.rule = rule
    backend = connect("compatible")
    assert (await backend.complete(REASONED)).thinking == "Hmm."
    await backend.complete(REASONED)
    await backend.complete(replace(DIRECT, prefill=""))
    assert [call.body["max_tokens"] for call in server.asked] == [4096, 4096 + 8192, 3]


async def test_gemini_without_logprobs_keeps_its_thinking_off(connect, server):
    words = "Logprobs is not enabled for models/gemini-3.5-flash-lite"
    server.rule = lambda call: "logprobs" in call.body["generationConfig"] and refusal(words)
    backend = connect("gemini")
    assert not (await settle(backend, DIRECT)).tokens
    assert not (await backend.profile()).logprobs
    assert len(server.asked) == 2
    assert list(server.asked[-1].body["generationConfig"]["thinkingConfig"].values()) == [0]


async def test_openrouter_keeps_asking_for_upstreams_that_give_logprobs(connect, server):
    words = "No endpoints found that can handle the requested parameters."
    server.rule = lambda call: "reasoning" in call.body and refusal(words, 404)
    await settle(connect("openrouter"), REASONED)
    assert server.asked[-1].body["provider"] == {"require_parameters": True}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(list(ENDPOINTS.values())),
    st.sampled_from([DIRECT, REASONED]),
    st.lists(
        st.sampled_from([w for _, w in REFUSALS.values()] + ODD_WORDS), min_size=1, max_size=4
    ),
)
def test_a_server_that_refuses_everything_is_given_up_on(row, request, reasons):
    learner = Learner()
    for reason in itertools.islice(itertools.cycle(reasons), 30):
        plan = make_plan(row, "m", request, learner.quirks(request))
        assert plan.limit <= request.max_tokens + extra_output(row, learner.quirks(request))
        if not learner.refused(request, plan, learner.known, reason.lower()):
            return
    pytest.fail("the learner never ran out of ideas")
