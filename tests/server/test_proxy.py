import asyncio
import json
import threading

import anthropic
import httpx2
import openai
import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse

from finegrade.content import text_of
from finegrade.errors import InputError, SetupError
from finegrade.testing import ScriptedVerifier
from tests.support import llama
from tests.support.upstream import (
    PROMPT_TOKENS,
    REPLY_TOKENS,
    Upstream,
    completion,
    completion_events,
    message,
    quality,
    reply,
    wait_for,
)

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
ASK = {"model": "m", "max_tokens": 50, "messages": [{"role": "user", "content": "Fix the bug."}]}
STREAM = ASK | {"stream": True}
BEST = 2
both_formats = pytest.mark.parametrize("path", [CHAT, MESSAGES])


class Held(ScriptedVerifier):
    """Answers only once it is released."""

    def __init__(self):
        super().__init__(quality)
        self.released, self.waiting = threading.Event(), 0

    async def complete(self, request):
        self.waiting += 1
        try:
            while not self.released.is_set():
                await asyncio.sleep(0.01)
        finally:
            self.waiting -= 1
        return await super().complete(request)


def broken(text):
    raise SetupError("no balance")


def total_input(proxy):
    return 4 * PROMPT_TOKENS + proxy.requests()[0]["verification"]["input_tokens"]


@pytest.mark.parametrize("stream", [False, True])
def test_the_openai_sdk_gets_the_best_tool_call_and_the_whole_bill(service, stream):
    proxy = service()
    chat = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="theirs").chat.completions
    if stream:
        with chat.stream(**ASK, stream_options={"include_usage": True}) as events:
            got = events.get_final_completion()
    else:
        got = chat.create(**ASK)

    said, (call,) = got.choices[0].message, got.choices[0].message.tool_calls
    assert (got.id, call.id, said.reasoning_content) == ("chatcmpl-2", "call_2", "Thought 2.")
    assert json.loads(call.function.arguments) == {"command": "pytest -q"}
    assert got.usage.prompt_tokens == total_input(proxy) > 4 * PROMPT_TOKENS
    assert got.usage.total_tokens == got.usage.prompt_tokens + got.usage.completion_tokens
    assert got.usage.cost == 4 * 0.25
    assert [r.headers["authorization"] for r, _ in proxy.upstream.requests] == ["Bearer theirs"] * 4


@pytest.mark.parametrize("stream", [False, True])
def test_the_anthropic_sdk_gets_thinking_and_signatures_unchanged(service, stream):
    proxy = service()
    messages = anthropic.Anthropic(base_url=proxy.url, api_key="theirs").messages
    if stream:
        with messages.stream(**ASK) as events:
            got = events.get_final_message()
    else:
        got = messages.create(**ASK)

    assert [block.to_dict() for block in got.content] == message(BEST, "pytest -q")["content"]
    assert got.usage.input_tokens == total_input(proxy)
    assert got.usage.output_tokens > 4 * REPLY_TOKENS


@both_formats
@pytest.mark.parametrize("body", [ASK, STREAM])
def test_with_its_own_usage_a_reply_is_the_upstreams_byte_for_byte(service, path, body):
    got = service(own_usage=True).http.post(path, json=body)

    assert got.content == reply(path, body, BEST, "pytest -q").body
    assert got.headers["x-finegrade-status"] == "verified"
    assert got.headers["request-id"] == "r2"
    assert got.headers["x-finegrade-generation-tokens"] == str(4 * (PROMPT_TOKENS + REPLY_TOKENS))
    assert float(got.headers["x-finegrade-reward"]) == pytest.approx(0.9, abs=0.01)
    assert "set-cookie" not in got.headers


def test_the_request_goes_upstream_as_it_came(service):
    proxy = service()
    raw = b'{"messages": [{"role": "user", "content": "Half a pair: \\ud83d"}],  "novel": 1e2}'
    headers = {"anthropic-version": "2023-06-01", "anthropic-beta": "a,b", "idempotency-key": "k"}
    got = proxy.http.post(f"{MESSAGES}?beta=true", content=raw, headers=headers)
    proxy.http.post(f"{MESSAGES}?beta=true", content=raw, headers=headers)

    assert got.headers["x-finegrade-status"] == "verified"
    request, body = proxy.upstream.requests[-1]
    assert (body, request.url.path, request.url.query) == (raw, MESSAGES, "beta=true")
    assert request.headers["anthropic-beta"] == "a,b"
    assert not {"idempotency-key", "cookie"} & set(request.headers)


def test_the_verifier_sees_the_whole_conversation_and_each_next_action(service):
    proxy = service()
    result = {"type": "tool_result", "tool_use_id": "t9", "content": "3 failed"}
    turns = [
        *ASK["messages"],
        {"role": "assistant", "content": message(9, "make check")["content"]},
        {"role": "user", "content": [result, {"type": "text", "text": "Hurry up."}]},
    ]
    tools = [{"name": "bash", "description": "Runs a command.", "input_schema": {}}]
    body = STREAM | {
        "messages": turns,
        "tools": tools,
        "system": [{"type": "text", "text": "Obey."}],
    }
    proxy.http.post(MESSAGES, json=body)

    prompts = [text_of(request.parts) for request in proxy.model.requests]
    task = prompts[0].partition("</task>")[0]
    seen = ["Runs a command.", "Obey.", "Fix the bug.", "make check", "3 failed", "Hurry up."]
    assert sorted(seen, key=task.index) == seen
    assert any("[call bash]\npytest -q" in prompt for prompt in prompts)
    assert all("next turn" in prompt for prompt in prompts)


def test_a_long_conversation_is_cut_to_the_verifiers_context(service):
    proxy = service(ScriptedVerifier(quality, context=2000))
    turns = [{"role": "system", "content": "A rule.\n" * 5000}, *ASK["messages"]]
    for number in range(100):
        output = "".join(f"line {number}.{line}\n" for line in range(100))
        turns.append(completion(number, f"cat {number}")["choices"][0]["message"])
        turns.append({"role": "tool", "tool_call_id": f"call_{number}", "content": output})
    got = proxy.http.post(CHAT, json=ASK | {"messages": turns})

    assert got.json()["id"] == "chatcmpl-2"
    prompt = text_of(proxy.model.requests[0].parts)
    assert len(prompt) < 6000
    assert "Fix the bug." in prompt and "line 99.99" in prompt
    record = proxy.http.get(f"/requests/{got.headers['x-finegrade-id']}.json").json()["record"]
    assert "cut from the conversation" in record["warnings"][0]


def test_a_text_only_verifier_still_judges_a_conversation_with_a_screenshot(service):
    class TextOnly(ScriptedVerifier):
        async def complete(self, request):
            if not all(isinstance(part, str) for part in request.shared):
                raise InputError("text only")
            return await super().complete(request)

    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    turns = [{"role": "user", "content": [{"type": "text", "text": "Look."}, image]}]
    got = service(TextOnly(quality)).http.post(CHAT, json=ASK | {"messages": turns})
    assert (got.json()["id"], got.headers["x-finegrade-status"]) == ("chatcmpl-2", "verified")


@both_formats
def test_equal_actions_cost_no_verifier_call(service, path):
    proxy = service(upstream=Upstream(commands=["ls"]))
    assert proxy.http.post(path, json=STREAM).headers["x-finegrade-status"] == "unanimous"
    assert not proxy.model.requests


def test_a_request_sets_its_own_n_within_the_limit(service):
    proxy = service(max_n=6)
    statuses = [
        proxy.http.post(CHAT, json=ASK, headers={"x-finegrade-n": n}).status_code
        for n in ("6", "7", "0", "many", "9" * 5000)
    ]
    assert statuses == [200, 400, 400, 400, 400]
    assert len(proxy.upstream.requests) == 6


@pytest.mark.parametrize(
    ("extra", "headers"),
    [
        ({}, {"x-finegrade-n": "1"}),
        ({}, {"x-claude-code-request-class": "compaction"}),
        ({"n": 3}, {}),
    ],
)
def test_some_requests_are_only_relayed(service, extra, headers):
    proxy = service()
    got = proxy.http.post(CHAT, json=STREAM | extra, headers=headers)
    assert got.content == reply(CHAT, STREAM, 0, "rm -rf /").body
    assert (got.headers["x-finegrade-status"], len(proxy.upstream.requests)) == ("relayed", 1)


def test_models_and_token_counts_come_from_the_upstream(service):
    http = service().http
    assert http.get("/v1/models").json() == {"path": "/v1/models"}
    assert http.post(f"{MESSAGES}/count_tokens", json=ASK).json()["path"].endswith("count_tokens")


@pytest.mark.parametrize("body", [ASK, STREAM])
def test_when_the_verifier_fails_a_sample_comes_back_unverified(service, caplog, body):
    got = service(ScriptedVerifier(broken)).http.post(CHAT, json=body)
    assert (got.status_code, got.headers["x-finegrade-status"]) == (200, "unverified")
    assert "chatcmpl-" in got.text
    wait_for(lambda: "unverified" in caplog.text and "no balance" in caplog.text)


def test_a_verifier_that_hangs_is_given_up(service):
    proxy = service(Held(), verify_timeout=0.2)
    assert proxy.http.post(CHAT, json=ASK).headers["x-finegrade-status"] == "unverified"
    wait_for(lambda: not proxy.model.waiting)


def test_failed_and_unfinished_samples_do_not_sink_the_rest(service):
    async def fault(number, body):
        events = list(completion_events(completion(number, "pytest --best"), body))
        return {
            0: JSONResponse({"error": {"message": "busy"}}, 500),
            1: Response("".join(events[:-3]), media_type="text/event-stream"),
            4: Response("<html>"),
            5: JSONResponse({"error": {"message": "inside a 200"}}),
        }.get(number)

    got = service(upstream=Upstream(fault), n=6).http.post(CHAT, json=STREAM)
    assert got.content == reply(CHAT, STREAM, BEST, "pytest -q").body
    assert got.headers["x-finegrade-samples"] == "2"


def test_the_upstreams_error_comes_back_untouched(service):
    error = b'{"type":"error", "error":{"type":"rate_limit_error","message":"slow"}}'

    async def fault(number, body):
        return Response(error, 429, {"retry-after": "7"}, "application/json")

    got = service(upstream=Upstream(fault)).http.post(MESSAGES, json=STREAM)
    assert (got.status_code, got.content, got.headers["retry-after"]) == (429, error, "7")


def test_an_upstream_that_refuses_stream_options_gets_the_clients_own_request(service):
    async def fault(number, body):
        return JSONResponse({"error": "extra field"}, 422) if "stream_options" in body else None

    got = service(upstream=Upstream(fault)).http.post(CHAT, json=STREAM)
    assert (got.status_code, got.headers["x-finegrade-status"]) == (200, "verified")


def test_an_upstream_that_hangs_gives_504(service):
    upstream = Upstream(lambda number, body: asyncio.sleep(60))
    got = service(upstream=upstream, options={"timeout": 0.2}).http.post(CHAT, json=ASK)
    assert (got.status_code, got.json()["type"]) == (504, "error")


@pytest.mark.parametrize(("path", "ping"), [(CHAT, ": keep-alive"), (MESSAGES, "event: ping")])
def test_keep_alives_flow_until_the_verdict_and_the_reply(service, path, ping):
    proxy, lines = service(Held(), keepalive=0.02), []
    with proxy.http.stream("POST", path, json=STREAM) as got:
        for line in got.iter_lines():
            lines.append(line)
            if lines.count(ping) == 3:
                proxy.model.released.set()
    assert got.headers["x-finegrade-status"] == "pending"
    assert ": x-finegrade-status: verified" in lines
    assert any("Thought 2" in line or "sig2" in line for line in lines)


def test_both_sdks_read_a_reply_or_an_error_after_keep_alives(service):
    async def fault(number, body):
        await asyncio.sleep(0.1)
        if body["model"] == "busy":
            return JSONResponse({"error": {"type": "overloaded_error", "message": "Full."}}, 529)
        return None

    proxy = service(upstream=Upstream(fault), keepalive=0.01)
    chat = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k").chat.completions
    messages = anthropic.Anthropic(base_url=proxy.url, api_key="k").messages
    assert {chunk.id for chunk in chat.create(**STREAM)} == {"chatcmpl-2"}
    assert next(iter(messages.create(**STREAM))).message.id == "msg_6"
    for sdk, calls in ((openai, chat), (anthropic, messages)):
        with pytest.raises(sdk.APIError, match=r"Full\."):
            list(calls.create(**STREAM | {"model": "busy"}))


@pytest.mark.parametrize("body", [ASK, STREAM])
async def test_when_the_client_leaves_the_upstream_is_dropped(service, body):
    proxy = service(upstream=Upstream(lambda number, body: asyncio.sleep(60)), keepalive=0.01)
    await leave(proxy, CHAT, body, once=lambda: len(proxy.upstream.requests) == 4)

    wait_for(lambda: proxy.upstream.dropped == 4)
    wait_for(lambda: proxy.requests()[0]["status"] == "cancelled")
    assert not proxy.model.requests


@pytest.mark.parametrize(
    ("path", "body"),
    [(CHAT, ASK), (MESSAGES, STREAM), ("/score", {"problem": "p", "candidate": "a"})],
)
async def test_when_the_client_leaves_the_verifier_stops(service, path, body):
    proxy = service(Held(), keepalive=0.01)
    await leave(proxy, path, body, once=lambda: proxy.model.waiting)

    wait_for(lambda: not proxy.model.waiting)
    wait_for(lambda: proxy.requests()[0]["status"] == "cancelled")
    assert not proxy.model.requests


async def leave(proxy, path, body, once):
    async with httpx2.AsyncClient(timeout=60, verify=False) as client:
        request = asyncio.create_task(client.post(proxy.url + path, json=body))
        await asyncio.to_thread(wait_for, once)
        request.cancel()
        await asyncio.wait([request])


async def test_clients_at_once_each_get_their_own_best_reply(service):
    async def fault(number, body):
        name = body["messages"][0]["content"]
        command = "ls" if name in greeted else f"pytest {name}"
        greeted.add(name)
        return reply(CHAT, body, number, command)

    async def ask(name):
        turns = [{"role": "user", "content": name}]
        got = await client.post(CHAT, json=ASK | {"messages": turns})
        return got.json()["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]

    greeted, names = set(), [f"client-{number}" for number in range(30)]
    proxy = service(upstream=Upstream(fault), n=3)
    async with httpx2.AsyncClient(base_url=proxy.url, timeout=120, verify=False) as client:
        got = await asyncio.gather(*map(ask, names))
    assert got == [json.dumps({"command": f"pytest {name}"}) for name in names]


def test_a_real_llama_server_generates_and_verifies_in_both_formats(
    service, llama_server, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", llama_server)
    # So small a model keeps to no other scale.
    options = {"reasoning": False, "strategy": "pointwise", "scale": "yes/no"}
    options["criteria"] = "It is a story."
    proxy = service(llama.MODEL, llama_server, options, n=3, keepalive=1)
    turns = [{"role": "user", "content": "Invent five odd words."}]
    ask = {"model": "m", "max_tokens": 8, "messages": turns, "extra_body": {"temperature": 2}}

    chat = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="k").chat.completions
    texts = ["".join(c.choices[0].delta.content or "" for c in chat.create(**ask, stream=True))]
    with anthropic.Anthropic(base_url=proxy.url, api_key="k").messages.stream(**ask) as events:
        texts.append(events.get_final_text())

    for text, entry in zip(texts, reversed(proxy.requests()), strict=True):
        record = proxy.http.get(f"/requests/{entry['id']}.json").json()["record"]
        assert entry["status"] == "verified"
        assert entry["generation"]["calls"] == 3 and entry["generation"]["output_tokens"] > 2
        assert text.split()[0] in record["candidates"][record["index"]]
        assert record["rewards"][record["index"]] == max(filter(None, record["rewards"]))


def test_a_relayed_reply_that_breaks_off_is_a_failure_and_no_crash(service, caplog):
    async def breaks(number, body):
        async def pieces():
            yield b"data: {}\n\n"
            raise ConnectionAbortedError

        return StreamingResponse(pieces(), body["status"])

    proxy, once = service(upstream=Upstream(breaks)), {"x-finegrade-n": "1"}
    assert proxy.http.post(CHAT, json=STREAM | {"status": 500}, headers=once).status_code == 502
    with pytest.raises(httpx2.RemoteProtocolError):
        proxy.http.post(CHAT, json=STREAM | {"status": 200}, headers=once)
    assert proxy.requests()[0]["reason"] == "the upstream's reply broke off"
    raised = [record.exc_info[1] for record in caplog.records if record.exc_info]
    assert not any(isinstance(error, httpx2.HTTPError) for error in raised)
