"""A loopback model server that speaks both wire formats, and a thread to run any ASGI app in."""

import asyncio
import itertools
import json
import threading
import time
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from finegrade.server import Settings, listen
from finegrade.server.running import runner

PROMPT_TOKENS, REPLY_TOKENS = 100, 10
COMMANDS = ("rm -rf /", "ls", "pytest -q", "pwd")  # `quality` likes the third


def quality(action):
    return 0.9 if "pytest" in action else 0.2


@contextmanager
def running(app):
    """Gives the app's URL."""
    server = runner(app)
    with listen(Settings(port=0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Upstream:
    """Calls `bash` with each of COMMANDS in turn. `await fault(number, body)` may reply instead."""

    def __init__(self, fault=None, commands=COMMANDS):
        self.fault, self.commands = fault, commands
        self.requests, self.dropped = [], 0
        self._numbers = itertools.count()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        request, number = Request(scope, receive), next(self._numbers)
        raw = await request.body()
        self.requests.append((request, raw))
        work = asyncio.ensure_future(self._reply(request.url.path, json.loads(raw or "{}"), number))
        gone = asyncio.ensure_future(receive())
        await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        if work.cancel():
            self.dropped += 1
        else:
            await work.result()(scope, receive, send)

    async def _reply(self, path, body, number):
        if self.fault and (response := await self.fault(number, body)):
            return response
        if not path.endswith(("/completions", "/messages")):
            return JSONResponse({"path": path})
        return reply(path, body, number, self.commands[number % len(self.commands)])


def reply(path, body, number, command, text="Let me check."):
    whole, events = (
        (message, message_events) if path.endswith("/messages") else (completion, completion_events)
    )
    data, headers = whole(number, command, text), {"request-id": f"r{number}", "set-cookie": "a=b"}
    if not body.get("stream"):
        return JSONResponse(data, headers=headers)
    return Response("".join(events(data, body)), headers=headers, media_type="text/event-stream")


def completion(number, command, text="Let me check."):
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    said = {
        "role": "assistant",
        "content": text,
        "reasoning_content": f"Thought {number}.",
        "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}],
    }
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "finish_reason": "tool_calls", "message": said}],
        "usage": {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": REPLY_TOKENS,
            "total_tokens": PROMPT_TOKENS + REPLY_TOKENS,
            "cost": 0.25,
        },
    }


def completion_events(whole, body):
    def event(**fields):
        head = {"id": whole["id"], "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return f"data: {json.dumps(head | fields)}\n\n"

    said = whole["choices"][0]["message"]
    (call,) = said["tool_calls"]
    deltas = [
        {"role": "assistant", "reasoning_content": said["reasoning_content"]},
        *({"content": piece} for piece in _pieces(said["content"])),
        {"tool_calls": [call | {"index": 0, "function": {"name": "bash", "arguments": ""}}]},
        *(
            {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            for piece in _pieces(call["function"]["arguments"])
        ),
    ]
    for delta in deltas:
        yield event(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
    yield event(choices=[{"index": 0, "delta": {}, "finish_reason": "tool_calls"}])
    if (body.get("stream_options") or {}).get("include_usage"):
        yield event(choices=[], usage=whole["usage"])
    yield "data: [DONE]\n\n"


def message(number, command, text="Let me check."):
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [
            {"type": "thinking", "thinking": f"Thought {number}.", "signature": f"sig{number}=="},
            {"type": "redacted_thinking", "data": f"sealed{number}"},
            {"type": "text", "text": text},
            {"type": "tool_use", "id": f"t{number}", "name": "bash", "input": {"command": command}},
        ],
        "stop_reason": "tool_use",
        "stop_sequence": None,
        "usage": {"input_tokens": PROMPT_TOKENS, "output_tokens": REPLY_TOKENS},
    }


def message_events(whole, body):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"

    usage = whole["usage"] | {"output_tokens": 1}
    yield event(
        "message_start", message=whole | {"content": [], "stop_reason": None, "usage": usage}
    )
    for index, block in enumerate(whole["content"]):
        streamed = [name for name in ("thinking", "signature", "text", "input") if name in block]
        empty = {name: type(block[name])() for name in streamed}
        yield event("content_block_start", index=index, content_block=block | empty)
        for name in streamed:
            for delta in _deltas(name, block[name]):
                yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": "tool_use", "stop_sequence": None}
    yield event("message_delta", delta=ending, usage={"output_tokens": REPLY_TOKENS})
    yield event("message_stop")


def _deltas(name, value):
    if name == "input":
        return [{"type": "input_json_delta", "partial_json": p} for p in _pieces(json.dumps(value))]
    pieces = [value] if name == "signature" else _pieces(value)
    return [{"type": f"{name}_delta", name: piece} for piece in pieces]


def _pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]
