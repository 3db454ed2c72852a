"""The blocks of one chat message, in the dialects of OpenAI, Anthropic and Inspect."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from finegrade.content import Image
from finegrade.errors import InputError
from finegrade.trajectories import tools
from finegrade.trajectories.step import Block, Kind

_KINDS: dict[str, Kind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "agent",
    "agent": "agent",
    "model": "agent",
    "ai": "agent",
    "tool": "result",
    "function": "result",
    "ipython": "result",
    "observation": "result",
    "environment": "result",
    "exit": "result",
}
_BOOKKEEPING = {"type", "id", "call_id", "tool_use_id", "caller", "cache_control"}
_ARGUMENTS = ("arguments", "input", "action", "args", "code", "operation", "queries")
_MISPLACED = ("text", "message", "value", "parts")
_RESULTS = ("error", "output", "outputs", "result", "results")


def plain(value: Any) -> Any:
    """An SDK's object as the dict that it stands for. Anything else is unchanged."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def kind_of(role: object) -> Kind:
    """What a message from `role` is."""
    kind = _KINDS.get(str(role).strip().lower())
    if kind is None:
        raise InputError(f"a message has the role {role!r}. Use system, user, assistant or tool")
    return kind


def blocks_of(message: dict[str, Any]) -> Iterator[Block]:
    """The blocks of a message with a role, or of an item of OpenAI's Responses API."""
    if message.get("role") is None:
        yield from _typed(message, "agent")
    elif "content" not in message and (unread := next(filter(message.get, _MISPLACED), None)):
        raise InputError(f"a message has `{unread}` and no `content`. Put its text in `content`")
    elif (kind := kind_of(message["role"])) == "result":
        text, images = flatten(message.get("content"))
        error = message.get("error")
        text += f"\n{error['message'] if isinstance(error, dict) else error}" if error else ""
        yield tools.result(text, images, message.get("tool_call_id"), "error" if error else "")
    else:
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        yield Block("thinking", flatten(reasoning)[0])
        for part in listed(message.get("content")) + listed(message.get("refusal")):
            yield from _typed(part, kind)
        for call in listed(message.get("tool_calls")) + listed(message.get("function_call")):
            yield _call(call)


def flatten(content: Any) -> tuple[str, tuple[Image, ...]]:
    """The text and the images of a string or a list of content parts."""
    blocks = [block for part in listed(content) for block in _typed(part, "result")]
    text = "\n".join(block.text for block in blocks if block.text)
    return text, tuple(image for block in blocks for image in block.images)


def listed(value: Any) -> list[Any]:
    """A field that may hold nothing, one part or several, as a list."""
    if value is None:
        return []
    return list(map(plain, value if isinstance(value, list | tuple) else [value]))


def _call(call: dict[str, Any]) -> Block:
    function = call.get("function") or call.get("custom") or call
    if isinstance(function, str):
        return tools.call(function, call.get("arguments"), call.get("id"))
    arguments = next((function[key] for key in _ARGUMENTS if key in function), None)
    call_id = call.get("call_id") or call.get("id")
    return tools.call(function.get("name") or call.get("type"), arguments, call_id)


def _hosted_result(call: dict[str, Any], call_id: str) -> Iterator[Block]:
    """A tool that the provider runs leaves its result in the call itself."""
    key = next((key for key in _RESULTS if call.get(key)), None)
    if key and call["type"] != "image_generation_call":  # whose result is megabytes of base64
        yield tools.result(*flatten(call[key]), call_id, "error" if key == "error" else "")


def _typed(part: Any, kind: Kind) -> Iterator[Block]:
    if isinstance(part, Image):
        yield Block(kind, "", images=(part,))
        return
    if not isinstance(part, dict):
        yield Block(kind, str(part))
        return
    form = str(part.get("type", ""))
    if form in ("thinking", "reasoning", "redacted_thinking"):
        texts = (part.get(key) for key in ("thinking", "reasoning", "content", "summary"))
        text = None if part.get("redacted") else next(filter(None, texts), None)
        yield Block("thinking", flatten(text)[0])
    elif form in ("image", "image_url", "input_image", "computer_screenshot"):
        yield _image(part, kind)
    elif form in ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"):
        yield Block(kind, str(part.get("text") or part.get("refusal") or part.get("content") or ""))
    elif form.endswith(("tool_use", "_call")):
        yield (call := _call(part))
        yield from _hosted_result(part, call.call_id)
    elif form.endswith(("tool_result", "_call_output")):
        text, images = flatten(part.get("content", part.get("output")))
        call_id = part.get("tool_use_id") or part.get("call_id")
        yield tools.result(text, images, call_id, "error" if part.get("is_error") else "")
    elif form in ("audio", "input_audio", "video", "document", "file", "input_file"):
        yield Block(kind, f"({form.removeprefix('input_')} not shown)")
    elif form:
        shown = {k: v for k, v in part.items() if k not in _BOOKKEEPING and "encrypted" not in k}
        yield Block(kind, tools.fields(shown))
    else:
        yield Block(kind, json.dumps(part, ensure_ascii=False, default=str))


def _image(part: dict[str, Any], kind: Kind) -> Block:
    source = part.get("source") or part.get("image_url") or part.get("image") or part
    if isinstance(source, dict) and "data" in source:
        media_type = source.get("media_type") or source["mimeType"]
        return Block(kind, "", images=(Image(base64.b64decode(source["data"]), media_type),))
    urls = (
        (source.get("image_urls") or [source.get("url")]) if isinstance(source, dict) else [source]
    )
    inline = [url[5:].partition(";base64,") for url in urls if str(url).startswith("data:image/")]
    images = tuple(Image(base64.b64decode(data), media) for media, _, data in inline if data)
    return Block(kind, "" if images else "(image not shown)", images=images)
