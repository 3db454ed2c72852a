"""What is particular to each provider's requests and replies."""

import json
import string
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from finegrade.content import Image
from finegrade.errors import InputError, TransientError
from finegrade.usage import Usage
from tests.support.backends import DIRECT, REASONED, SHARED, settle, shares
from tests.support.providers import SHARES, Answer, refusal, reply_to

PICTURED = replace(DIRECT, shared=(*SHARED, Image(b"picture", "image/png")))


def alter(server, change):
    """Make the server pass each chat reply's first choice through `change`."""

    def rule(call):
        reply = reply_to(call)
        if "choices" in reply:
            change(reply["choices"][0])
        return Answer(200, reply)

    server.rule = rule


def sdk_params(provider):
    import anthropic.types.message_create_params as messages
    import openai.types.chat.completion_create_params as chat
    from openai.types import DecisionCreateParams

    return {
        "openai": chat.CompletionCreateParamsNonStreaming,
        "openai-decisions": DecisionCreateParams,
        "anthropic": messages.MessageCreateParamsNonStreaming,
    }[provider]


@pytest.mark.parametrize("provider", ["openai", "openai-decisions", "anthropic"])
async def test_a_request_holds_only_what_the_sdk_declares(connect, server, provider):
    await connect(provider).complete(PICTURED)
    body = server.asked[0].body
    adapter = TypeAdapter(sdk_params(provider))
    assert walked(adapter.validate_python(body)) == body


def walked(value):
    """pydantic checks an iterable as it is read, and drops keys that are not declared."""
    if isinstance(value, dict):
        return {key: walked(item) for key, item in value.items()}
    return value if isinstance(value, str | int | float) else [walked(item) for item in value]


@pytest.mark.parametrize(
    ("provider", "mark", "most", "reach"),
    [("openai", "prompt_cache_breakpoint", 80, 0), ("anthropic", "cache_control", 4, 19)],
)
async def test_a_growing_run_finds_the_prefix_that_it_stored(
    connect, server, provider, mark, most, reach
):
    backend = connect(provider)
    steps = [f"step {i}\n" for i in range(400)]
    for count in (300, 301, 360):
        await backend.complete(replace(DIRECT, shared=tuple(steps[:count])))
        blocks = server.asked[-1].body["messages"][-1]["content"]
        marks = [i for i, block in enumerate(blocks) if mark in block]
        assert "".join(b["text"] for b in blocks) == "".join(steps[:count]) + DIRECT.question
        assert len(marks) <= most
        assert marks[-1] == count - 1
        assert any(0 <= i - 299 <= reach for i in marks)


async def test_anthropic_cuts_after_the_task_and_each_candidate_and_sends_no_blank(connect, server):
    shared = ("<t>", "task " * 50, "<a>", "a " * 50, "\n", "<b>", "b " * 50)
    await connect("anthropic").complete(replace(DIRECT, shared=shared))
    blocks = server.asked[0].body["messages"][0]["content"]
    assert set(shared[1::2][:2] + shared[-1:]) <= {b["text"] for b in blocks if len(b) == 3}
    assert all(block["text"].strip() for block in blocks)
    assert "".join(block["text"] for block in blocks) == "".join(shared) + DIRECT.question


async def test_other_servers_get_one_string(connect, server):
    await connect("compatible").complete(DIRECT)
    assert server.asked[0].body["messages"][1]["content"] == "".join(SHARED) + DIRECT.question


async def test_prompts_of_one_task_share_a_routing_key(connect, server):
    backend = connect("fireworks")
    for task, candidate in [("a", "1"), ("a", "2"), ("b", "1")]:
        await backend.complete(replace(DIRECT, shared=("<task>", task * 2000, candidate)))
    first, second, other = (call.body["prompt_cache_key"] for call in server.asked)
    assert first == second != other


async def test_deepseek_thinks_only_when_asked_and_allowed(connect, server):
    await connect("deepseek").complete(REASONED)
    await connect("deepseek").complete(DIRECT)
    await connect("deepseek-no-thinking").complete(REASONED)
    assert [(c.path, c.body["thinking"]["type"], c.body["max_tokens"]) for c in server.asked] == [
        ("/chat/completions", "enabled", 32768),
        ("/beta/chat/completions", "disabled", 3),
        ("/chat/completions", "disabled", 4096),
    ]
    assert server.asked[1].body["messages"][-1]["prefix"] is True
    assert (await connect("deepseek").profile()).warmups == 2


@pytest.mark.parametrize(
    "message",
    [{"content": "<score> A"}, {"content": None, "reasoning": " A"}, {"content": None}],
    ids=["echoed", "in the reasoning field", "only in the logprobs"],
)
async def test_a_reply_holds_only_what_follows_the_prefill(connect, server, message):
    alter(server, lambda choice: choice.update(message=message))
    reply = await connect("compatible").complete(DIRECT)
    assert (reply.text, reply.thinking) == (" A", "")


async def test_a_tag_that_the_model_wrote_itself_stays(connect, server):
    def ignore_prefill(choice):
        choice["message"]["content"] = "<score> A"
        choice["logprobs"]["content"].insert(0, {"token": "<score>", "logprob": 0.0})

    alter(server, ignore_prefill)
    assert (await connect("compatible").complete(DIRECT)).text == "<score> A"


async def test_the_written_token_is_among_its_alternatives(connect, server):
    others = [{"token": " B", "logprob": -1.0}, {"token": " C", "logprob": None}]
    alter(server, lambda choice: choice["logprobs"]["content"][0].update(top_logprobs=others))
    assert shares(await connect("compatible").complete(DIRECT)).keys() == {"A", "B"}


async def test_finish_reasons(connect, server):
    backend = connect("compatible")
    for reason, finish in {"length": "length", "content_filter": "blocked", "eos": "stop"}.items():
        alter(server, lambda choice, reason=reason: choice.update(finish_reason=reason))
        assert (await backend.complete(DIRECT)).finish == finish
    alter(server, lambda choice: choice.update(finish_reason="insufficient_system_resource"))
    with pytest.raises(TransientError):
        await backend.complete(DIRECT)


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("anthropic", {"content": [], "stop_reason": "refusal"}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("gemini", {"candidates": [{"finishReason": "SAFETY"}]}),
        ("openai-decisions", {"answers": [{"type": "refusal"}]}),
        ("gemini-decisions", {"prompt_feedback": {"block_reason": "safety"}}),
    ],
)
async def test_a_blocked_reply_has_no_score(connect, server, provider, body):
    server.rule = lambda call: Answer(200, body)
    reply = await connect(provider).complete(DIRECT)
    assert (reply.finish, list(reply.tokens)) == ("blocked", [])


@pytest.mark.parametrize(
    ("provider", "field"), [("vllm", "logprob_token_ids"), ("sglang", "token_ids_logprob")]
)
async def test_labels_are_asked_by_id_and_tokenized_once(connect, server, provider, field):
    backend = connect(provider)
    for _ in range(2):
        assert (await backend.complete(DIRECT)).readout == "named-token"
    assert set(server.asked[0].body[field]) == {ord(c) + k for c in "ABC" for k in (0, 1000)}
    assert sum("prompt" in (call.body or {}) for call in server.calls) == 6
    assert (await backend.complete(REASONED)).readout == ""
    assert (await backend.complete(replace(DIRECT, labels=("good", "bad")))).readout == ""


@pytest.mark.parametrize("provider", ["vllm", "sglang"])
@pytest.mark.parametrize("missing", ["/tokenize", "token_ids"])
async def test_named_tokens_fall_back_to_the_top_few(connect, server, provider, missing):
    def rule(call):
        if missing in call.path + json.dumps(call.body):
            return refusal("Not found", 404 if missing == "/tokenize" else 400)
        return None

    server.rule = rule
    backend = connect(provider)
    await settle(backend, DIRECT)
    reply = await backend.complete(DIRECT)
    assert (reply.readout, shares(reply)) == ("", pytest.approx(SHARES))
    assert (await backend.profile()).prefill is True


async def test_a_vllm_that_ignores_the_ids_is_not_said_to_use_them(connect):
    assert (await connect("vllm").complete(replace(DIRECT, labels=tuple("ABCD")))).readout == ""


async def test_decisions_ask_for_the_open_tag_on_as_many_levels_as_fit(connect, server):
    letters = tuple(string.ascii_uppercase[:20])
    request = replace(DIRECT, labels=letters, prefill="<score_A> B </score_A>\n<score_B>")
    for provider in ("openai-decisions", "gemini-decisions"):
        backend = connect(provider)
        profile = await backend.profile()
        assert (profile.exact, profile.writes) == (True, False)
        assert (await backend.complete(request)).readout == "decisions"
    [first], [second] = (
        server.asked[0].body["questions"],
        server.asked[1].body["questions"].values(),
    )
    assert "".join(level["label"] for level in first["levels"]) == "TRPNLIGECA"
    assert second["criteria"] == list(reversed(letters))
    assert "<score_B>" in first["instructions"]
    assert "score_A" not in first["instructions"]


async def test_ollama_may_not_cut_a_prompt_or_drop_an_image(connect, server):
    card = {"capabilities": ["completion"], "parameters": "num_ctx   2048"}
    server.rule = lambda call: call.path == "/api/show" and Answer(200, card)
    backend = connect("ollama")
    await backend.complete(DIRECT)
    body = server.asked[0].body
    assert (body["truncate"], body["shift"], body["options"]["num_ctx"]) == (False, False, 2048)
    with pytest.raises(InputError, match="reads only text"):
        await backend.complete(PICTURED)


async def test_prices_count_cache_reads_and_writes(connect):
    price = (await connect("anthropic", "claude-haiku-4-5").profile()).price
    usage = Usage(input_tokens=3000, cached_input_tokens=1000, cache_write_tokens=1000)
    assert price(usage + Usage(output_tokens=1000)) == pytest.approx((1 + 0.1 + 1.25 + 5) / 1000)
    assert (await connect("anthropic", "unheard-of").profile()).price is None
    assert (await connect("vllm", "gpt-4o").profile()).price is None
