"""Gemini's messages, which have `parts`: bare, in a request, or with their response.

They are reworded as a message list. The REST API's keys are in camel case, the SDK's in snake case.
"""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.content import Image
from finegrade.trajectories.documents import has, records_with
from finegrade.trajectories.formats import chat
from finegrade.trajectories.messages import listed, plain
from finegrade.trajectories.model import Trajectory


def matches(data: Any) -> bool:
    return records_with(_messages(data), "role", "parts")


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    record = data if isinstance(data, dict) else {}
    request = _fields(chat.request_of(record))
    settings = _fields(request.get("config")) | request
    system = plain(settings.get("systeminstruction") or settings.get("system"))
    reworded = {
        "system": _parts(system["parts"] if has(system, "parts") else system),
        "messages": list(map(_message, _messages(data))),
    }
    response = None if _reply(record) else record.get("response")
    return chat.read(record | {"request": reworded, "response": response}, path)


def _messages(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    contents = chat.request_of(data).get("contents") or chat.messages_of(data)
    return [*map(plain, contents), *_reply(data)] if isinstance(contents, list) else None


def _reply(record: dict[str, Any]) -> list[Any]:
    candidates = listed(_fields(record.get("response")).get("candidates"))
    return [first["content"] for first in candidates[:1] if has(first, "content")]


def _message(message: dict[str, Any]) -> dict[str, Any]:
    if message.get("content") or "parts" not in message:
        return message
    content = _parts(message["parts"])
    # Gemini takes a message with no role for the user's, and so are results in a message list.
    answers = any(has(part, "tool_use_id") for part in content)
    role = "user" if answers else message.get("role") or "user"
    return message | {"role": role, "content": content}


def _parts(parts: Any) -> list[Any]:
    return [part for part in map(_part, listed(parts)) if part]


def _part(part: Any) -> Any:
    if not isinstance(part, dict) or "type" in part:
        return part
    match fields := _fields(part):
        case {"text": text, "thought": True}:
            return {"type": "thinking", "thinking": text}
        case {"text": text}:
            return text
        case {"functioncall": call}:
            return {**call, "type": "tool_use", "id": call.get("id") or call["name"]}
        case {"functionresponse": answer}:
            response = answer.get("response")
            text = json.dumps(response, ensure_ascii=False, default=str)
            return {
                "type": "tool_result",
                "tool_use_id": answer.get("id") or answer["name"],
                "content": [text, *_parts(answer.get("parts"))],
                "is_error": has(response, "error") and response["error"],
            }
        case {"executablecode": run}:
            return {"type": "tool_use", "name": "code", "code": run["code"]}
        case {"codeexecutionresult": result}:
            failed = not str(result.get("outcome") or "OK").endswith("OK")
            return {"type": "tool_result", "content": result.get("output"), "is_error": failed}
        case {"inlinedata": blob} | {"filedata": blob}:
            return _media(_fields(blob))
    return {key: value for key, value in fields.items() if not key.startswith("thought")}


def _media(blob: dict[str, Any]) -> Any:
    media_type, data = blob.get("mimetype", ""), blob.get("data")
    kind = media_type.partition("/")[0]
    if kind == "image" and data:
        # The SDK holds bytes, and writes them to JSON in the URL-safe alphabet.
        return Image(base64.urlsafe_b64decode(data) if isinstance(data, str) else data, media_type)
    return {"type": kind if kind in ("image", "audio", "video") else "file"}


def _fields(value: Any) -> dict[str, Any]:
    """The fields that are set, by names that are the same in either case."""
    items = value.items() if isinstance(value := plain(value), dict) else ()
    return {str(key).replace("_", "").lower(): item for key, item in items if item is not None}
