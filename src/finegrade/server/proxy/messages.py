"""Anthropic's Messages."""

import msgspec

from finegrade.backends.wires.anthropic import MessagesUsage
from finegrade.server.payloads import Json
from finegrade.usage import Usage

KEEPALIVE = b'event: ping\ndata: {"type": "ping"}\n\n'
_FIELDS = {"text_delta": ("text", "text"), "input_json_delta": ("partial_json", "input")}


def metered(body: Json) -> Json | None:
    return None


def fold(events: list[Json]) -> Json:
    """Thinking is left empty, since the verifier is not shown it."""
    if not any(event.get("type") == "message_stop" for event in events):
        raise ValueError("its stream broke off")
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    usage: Json = {}
    for event in events:
        match event.get("type"):
            case "message_start" | "message_delta":  # the later counts include the earlier
                counts = event.get("message", event).get("usage") or {}
                usage |= {name: count for name, count in counts.items() if count is not None}
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta" if event["delta"]["type"] in _FIELDS:
                source, target = _FIELDS[event["delta"]["type"]]
                pieces.setdefault((event["index"], target), []).append(event["delta"][source])
    for (index, target), texts in pieces.items():
        blocks[index][target] = "".join(texts) or blocks[index].get(target)
    return {"content": list(blocks.values()), "usage": usage}


def message(reply: Json) -> Json:
    return {"content": reply["content"]}


def read_usage(usage: Json) -> Usage:
    return msgspec.convert(usage, MessagesUsage).read()


def write_usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.uncached_input_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cached_input_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
