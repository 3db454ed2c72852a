"""What the JSON and CSV readers share: lines, field names and limits."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from finegrade.errors import InputError

MAX_TASK_CHARS = 64_000_000
MAX_DEPTH = 100

TOO_LARGE = f"the task is over the limit of {MAX_TASK_CHARS:,} characters"
TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep"
NOT_UTF8 = "the text is not valid UTF-8; save the file as UTF-8"


class Record(NamedTuple):
    """One task's fields as the file gives them, or the `fault` that kept them from being read."""

    line: int
    fields: Any = None
    fault: str = ""


def read_lines(file: TextIO, head: str) -> Iterator[str]:
    """Lines, starting with the `head` already read. One over the limit is cut just past it."""
    while line := head + file.readline(MAX_TASK_CHARS + 1 - len(head)):
        yield line
        head = ""
        while len(line) > MAX_TASK_CHARS and not line.endswith("\n"):
            line = file.readline(MAX_TASK_CHARS + 1)


def field_name(heading: str) -> str:
    """A heading without its case, spaces and punctuation: "Candidate_1" is "candidate1"."""
    return re.sub(r"[\W_]", "", heading.lower())


def parse_json(text: str) -> Any:
    """The value in `text`, or an InputError."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(json_fault(error)) from None


def json_fault(error: ValueError | RecursionError) -> str:
    """Why the decoder failed, without its line number, which is not the file's."""
    if isinstance(error, json.JSONDecodeError):
        near = error.doc[error.pos : error.pos + 30].rstrip()
        cause = error.msg.removesuffix(" at")
        return f"invalid JSON: {cause} at {repr(near) if near else 'the end'}"
    return TOO_DEEP if isinstance(error, RecursionError) else f"invalid JSON: {error}"


def check_value(value: object, depth: int = 1) -> None:
    """Refuse deep nesting, and the surrogates that stand for bytes that were not UTF-8."""
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InputError(NOT_UTF8) from None
    elif isinstance(value, list | dict):
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            check_value(item, depth + 1)
