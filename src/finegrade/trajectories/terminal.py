"""Terminal output as a person at the terminal would have been left seeing it."""

import re

from finegrade.content import encodable

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78cM])"
)
_REDRAWN = re.compile(r"\d ?%|\d/\d|\d ?[kKMG]i?B|\bETA\b|^\W*$")


def clean_lines(text: str) -> list[str]:
    """The lines of `text`, less control codes and progress lines that were drawn over."""
    rows = _ESCAPE.sub("", encodable(text)).strip("\n").split("\n")
    return [line for row in rows for line in _last_drawn(row)] if "\r" in text else rows


def _last_drawn(row: str) -> list[str]:
    *earlier, last = row.rstrip("\r").split("\r")
    # A carriage return also ends lines in some programs' output, so only progress is dropped.
    return [*(line for line in earlier if not _REDRAWN.search(line)), last]
