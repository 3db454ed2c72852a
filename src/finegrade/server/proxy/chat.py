"""OpenAI's Chat Completions."""

from collections import defaultdict

import msgspec

from finegrade.backends.wires.chat import ChatUsage
from finegrade.server.payloads import Json
from finegrade.usage import Usage

KEEPALIVE = b": keep-alive\n\n"


def metered(body: Json) -> Json | None:
    options = body.get("stream_options") or {}
    if not body.get("stream") or not isinstance(options, dict) or options.get("include_usage"):
        return None
    return body | {"stream_options": options | {"include_usage": True}}


def fold(events: list[Json]) -> Json:
    choices = [choice for event in events for choice in event.get("choices") or ()]
    if not any(choice.get("finish_reason") for choice in choices):
        raise ValueError("its stream broke off")
    deltas = [choice.get("delta") or {} for choice in choices]
    calls: defaultdict[object, list[Json]] = defaultdict(list)
    for delta in deltas:
        for call in delta.get("tool_calls") or ():
            piece = call.get("function") or call.get("custom") or {}
            calls[call.get("index", call.get("id"))].append(piece)
        if call := delta.get("function_call"):
            calls["legacy"].append(call)
    message = {name: _joined(deltas, name) for name in ("content", "refusal")}
    functions = [
        {
            "name": next(filter(None, (piece.get("name") for piece in pieces)), ""),
            "arguments": _joined(pieces, "arguments") or _joined(pieces, "input"),
        }
        for pieces in calls.values()
    ]
    return {
        "choices": [{"message": message | {"tool_calls": [{"function": f} for f in functions]}}],
        "usage": next((event["usage"] for event in reversed(events) if event.get("usage")), None),
    }


def message(reply: Json) -> Json:
    return dict(reply["choices"][0]["message"])


def read_usage(usage: Json) -> Usage:
    return msgspec.convert(usage, ChatUsage).read()


def write_usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def _joined(pieces: list[Json], name: str) -> str:
    return "".join(piece[name] for piece in pieces if isinstance(piece.get(name), str))
