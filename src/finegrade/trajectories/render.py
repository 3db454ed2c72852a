"""Number a run's steps, and replace lines that were already shown by a reference to them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import groupby

from finegrade.content import Content, Part, text_of
from finegrade.trajectories import markers
from finegrade.trajectories.step import Step

MIN_REPEAT_CHARS = 120
"""Shorter text costs little more than a reference would, and reads better in place."""
PLACES_TRIED = 8
"""Only the latest places of a line are tried, which keeps rendering linear."""


def render(steps: Iterable[Step]) -> Iterator[Content]:
    """The content of each step, which depends only on that step and those before it."""
    shown = _Shown()
    for number, step in enumerate(steps, 1):
        lines: list[Part] = [markers.step(number)]
        for is_body, group in groupby(step.lines(), _is_body):
            parts = list(group)
            # The patch is what is being judged, so it is shown whole even if it was printed before.
            compact = is_body and lines[-1] != markers.heading("patch", "")
            lines += shown.compact(list(map(str, parts)), number) if compact else parts
        yield joined(part for line in lines for part in (line, "\n"))


def joined(parts: Iterable[Part]) -> Content:
    """The parts, with neighbouring strings made one."""
    merged: list[Part] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        stretch = list(group)
        merged += [text_of(stretch)] if is_text else stretch
    return tuple(merged)


def _is_body(line: Part) -> bool:
    return isinstance(line, str) and not markers.HEADING.match(line)


class _Shown:
    """The lines written out so far. None separates lines that the reader does not see adjoin."""

    def __init__(self) -> None:
        self._lines: list[str | None] = []
        self._places: dict[str, deque[tuple[int, int]]] = defaultdict(
            lambda: deque(maxlen=PLACES_TRIED)
        )
        self._anchors: set[tuple[int, str]] = set()

    def compact(self, lines: list[str], number: int) -> Iterator[str]:
        at = 0
        while at < len(lines):
            count, reference = self._reference(lines, at)
            if count:
                self._lines.append(None)
                yield reference
            else:
                self._remember(lines[at], number)
                yield lines[at]
            at += count or 1
        self._lines.append(None)

    def _remember(self, line: str, number: int) -> None:
        # A reference names its first line by an anchor, so only a step's first such line will do.
        key = (number, markers.anchor(line))
        if key[1] and key not in self._anchors:
            self._anchors.add(key)
            self._places[line].append((len(self._lines), number))
        self._lines.append(line)

    def _reference(self, lines: list[str], at: int) -> tuple[int, str]:
        """How many lines from `at` one marker can stand for, and that marker."""
        count, marker = 0, ""
        for start, number in self._places.get(lines[at], ()):
            length = self._match(lines, at, start)
            if length >= count:
                count, marker = length, markers.repeat(length, number, lines[at])
        if at and self._lines[-1] == lines[at]:
            end = at
            while end < len(lines) and lines[end] == lines[at]:
                end += 1
            if end - at >= count:
                count, marker = end - at, markers.run(end - at)
        size = sum(len(line) + 1 for line in lines[at : at + count])
        return (count, marker) if size >= MIN_REPEAT_CHARS else (0, "")

    def _match(self, lines: list[str], at: int, start: int) -> int:
        length, limit = 0, min(len(lines) - at, len(self._lines) - start)
        while length < limit and self._lines[start + length] == lines[at + length]:
            length += 1
        return length
