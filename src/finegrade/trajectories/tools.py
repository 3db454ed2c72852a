"""Tool calls and results as plain text, with JSON's escaping taken off."""

import json
from collections.abc import Iterator
from typing import Any

from finegrade.content import Image
from finegrade.trajectories import limits
from finegrade.trajectories.step import Block

COMMAND_KEYS = ("command", "cmd", "keystrokes", "code")
EXIT_KEYS = ("returncode", "exit_code")


def call(name: object, arguments: Any, call_id: object = None) -> Block:
    """A tool call. `arguments` may be an object, its JSON or any text."""
    value = _parsed(arguments) if isinstance(arguments, str) else arguments
    if isinstance(value, dict) and len(value) == 1:
        value = next((value[key] for key in COMMAND_KEYS if key in value), value)
    text = fields(value) if isinstance(value, dict) else _inline("" if value is None else value)
    return Block("call", text, str(name or ""), call_id=str(call_id or ""))


def result(
    text: str, images: tuple[Image, ...] = (), call_id: object = None, status: str = ""
) -> Block:
    """What a tool returned. `status` joins the block's heading."""
    value = _parsed(text)
    if isinstance(value, dict) and isinstance(value.get("output"), str):
        output = value.pop("output")
        status = _pop_status(value) or status
        text = "\n".join([fields(value), "output:", output]) if value else output
    elif isinstance(value, dict | list) and _multiline(value):
        status = _pop_status(value) or status
        text = fields(value)
    return Block("result", text, status, images, str(call_id or ""))


def fields(value: Any) -> str:
    """One `key: value` line a field, and a field of several lines under its key."""
    return "\n".join(_fields("", value))


def _fields(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict | list) and (not path or _multiline(value)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields(f"{path}.{key}" if path else str(key), item)
    else:
        yield path + (":\n" if _multiline(value) else ": ") + _inline(value)


def _pop_status(value: Any) -> str:
    for key in EXIT_KEYS:
        if isinstance(value, dict) and isinstance(value.get(key), int):
            return f"exit {value.pop(key)}"
    return ""


def _multiline(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_multiline, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "\n" in value


def _inline(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _parsed(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        value = json.loads(text)
        limits.check_depth(value)
    except (ValueError, RecursionError):
        return text
    return value
