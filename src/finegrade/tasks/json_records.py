"""Records from JSON Lines, or from JSON values that span lines, one in memory at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from finegrade.errors import InputError
from finegrade.tasks.records import (
    MAX_TASK_CHARS,
    TOO_LARGE,
    Record,
    json_fault,
    parse_json,
    read_lines,
)

CHUNK_CHARS = 2**16
_GAP = re.compile(r"[\s,\ufeff]*")


def json_records(file: TextIO, head: str, line: int) -> Iterator[Record]:
    """The records in `file`, of which `head`, the start of line number `line`, is already read."""
    if head.endswith("["):
        yield from _values(file, head, line)
        return
    lines = read_lines(file, head)
    start = [next(lines)]
    if _record(line, start[0]).fault and head.endswith("{") and len(start[0]) <= MAX_TASK_CHARS:
        # Either a broken first line, or an object that goes on. The next line tells which.
        for text in lines:
            start.append(text)
            if text.strip():
                break
        if not start[-1].startswith("{"):
            yield from _values(file, "".join(start), line)
            return
    yield from _lines(chain(start, lines), line)


def _lines(lines: Iterable[str], first: int) -> Iterator[Record]:
    return (_record(line, text) for line, text in enumerate(lines, first) if text.strip())


def _record(line: int, text: str) -> Record:
    if len(text) > MAX_TASK_CHARS:
        return Record(line, fault=TOO_LARGE)
    try:
        # Files joined with cat keep each part's byte-order mark.
        return Record(line, parse_json(text.strip().removeprefix("\ufeff").removesuffix(",")))
    except InputError as error:
        return Record(line, fault=str(error))


def _values(file: TextIO, text: str, line: int) -> Iterator[Record]:
    """Values one after another, inside top-level arrays or not. A syntax error ends them."""
    decoder, at, in_array = json.JSONDecoder(), 0, False
    while True:
        gap = _GAP.match(text, at)
        assert gap
        line, at = line + gap[0].count("\n"), gap.end()
        if at == len(text):
            text, at = file.read(CHUNK_CHARS), 0
            if not text:
                break
        elif text[at] == ("]" if in_array else "["):
            in_array, at = not in_array, at + 1
        else:
            try:
                value, end = decoder.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                # The value may only be cut off. Doubling keeps the retries linear in its size.
                held = len(text) - at
                if more := file.read(min(max(held, CHUNK_CHARS), max(MAX_TASK_CHARS - held, 0))):
                    text, at = text[at:] + more, 0
                    continue
                yield _last_record(error, text, at, line)
                return
            yield Record(line, value)
            line, at = line + text.count("\n", at, end), end
    if in_array:
        yield Record(line, fault="the array has no closing ']', so the file may be cut short")


def _last_record(error: ValueError | RecursionError, text: str, start: int, line: int) -> Record:
    fault = json_fault(error)
    if isinstance(error, json.JSONDecodeError):
        line += text.count("\n", start, error.pos)
        cut_off = error.msg.startswith("Unterminated") or len(text) - error.pos < len("-Infinity")
        if cut_off and len(text) - start >= MAX_TASK_CHARS:
            fault = TOO_LARGE
    return Record(line, fault=f"{fault}; nothing after it was read")
