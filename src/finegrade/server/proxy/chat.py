"""OpenAI's Chat Completions."""

import msgspec

from finegrade.backends.wires.chat import ChatUsage
from finegrade.server.payloads import Json, encode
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
    message = {name: _joined(deltas, name) for name in ("content", "refusal")}
    functions = [
        {
            "name": next(filter(None, (piece.get("name") for piece in pieces)), ""),
            "arguments": _joined(pieces, "arguments") or _joined(pieces, "input"),
        }
        for pieces in _calls(deltas)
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


def _calls(deltas: list[Json]) -> list[list[Json]]:
    """The pieces of each call. Some servers give every call one index, or none."""
    calls: list[list[Json]] = []
    latest: dict[object, tuple[object, list[Json]]] = {}  # the id and pieces at each index
    for delta in deltas:
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for call in delta.get("tool_calls") or legacy:
            piece = call.get("function") or call.get("custom") or {}
            index, id = call.get("index"), call.get("id")
            if index not in latest or (id and piece.get("name") and id != latest[index][0]):
                calls.append([])
                latest[index] = id, calls[-1]
            latest[index][1].append(piece)
    return calls


def _joined(pieces: list[Json], name: str) -> str:
    """A piece may hold a list of parts in place of text. Of those, thinking has no `text`."""
    values = (piece.get(name) or "" for piece in pieces)
    texts = (_joined(value, "text") if isinstance(value, list) else value for value in values)
    return "".join(text if isinstance(text, str) else encode(text).decode() for text in texts)
