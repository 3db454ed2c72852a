"""Tells which candidates end in the same answer, for the majority vote."""

import re
from collections.abc import Sequence

from finegrade.content import Content, text_of

_TAIL_CHARS = 2000
_STATED = re.compile(
    r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|(?:^A:|^####|\banswer(?: is:?|:))[ \t]*(\S.*)",
    re.IGNORECASE | re.MULTILINE,
)
_GROUPED_DIGITS = re.compile(r"(?<=\d),(?=\d{3})")
_ZEROS = re.compile(r"(?<=\d)\.0+$")


def answer_groups(candidates: Sequence[Content]) -> list[int]:
    """A number for each candidate. Those with the same final answer share theirs."""
    groups: dict[Content | str, int] = {}
    return [groups.setdefault(_answer(candidate), len(groups)) for candidate in candidates]


def _answer(candidate: Content) -> Content | str:
    if not all(isinstance(part, str) for part in candidate):
        return candidate
    text = text_of(candidate)
    return _stated(text[-_TAIL_CHARS:]) or " ".join(text.split())


def _stated(text: str) -> str:
    """The last answer that the text announces, as in "A: 16" or "the answer is \\boxed{16}"."""
    found = _STATED.findall(text)
    if not found:
        return ""
    boxed, said = found[-1]
    inner = _STATED.search(said)
    answer = boxed or (inner and inner[1]) or said
    return _ZEROS.sub("", _GROUPED_DIGITS.sub("", answer.strip("$*. \t\r").casefold()))
