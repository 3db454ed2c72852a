"""Terminal output as a person at the terminal would have been left seeing it."""

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78cM])"
)
_REDRAWN = re.compile(r"\d ?%|\d/\d|\d ?[kKMG]i?B|\bETA\b|^\W*$")


def encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which no request or file can."""
    return text.encode(errors="replace").decode()


def clean_lines(text: str) -> list[str]:
    """The lines of `text`, less control codes and progress lines that were drawn over."""
    text = _ESCAPE.sub("", encodable(text))
    return [line for row in text.strip("\n").split("\n") for line in _last_drawn(row)]


def _last_drawn(row: str) -> list[str]:
    if "\r" not in row:
        return [row]
    *earlier, last = row.rstrip("\r").split("\r")
    # A carriage return also ends lines in some programs' output, so only progress is dropped.
    return [*(line for line in earlier if not _REDRAWN.search(line)), last]
