"""Number a run's steps, and replace lines that were already shown by a reference to them."""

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
        parts: list[Part] = [markers.step(number), "\n"]
        for block in step.blocks:
            # The patch is what is being judged, so it is shown whole even if it was printed before.
            lines = block.body if block.kind == "patch" else shown.compact(block.body, number)
            parts.append("\n".join([block.heading, *lines, ""]))
            parts += (part for image in block.images for part in (image, "\n"))
        yield joined(parts)


def joined(parts: Iterable[Part]) -> Content:
    """The parts, with neighbouring strings made one."""
    merged: list[Part] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        stretch = list(group)
        merged += [text_of(stretch)] if is_text else stretch
    return tuple(merged)


class _Shown:
    """The lines written out so far. None separates lines that the reader does not see adjoin."""

    def __init__(self) -> None:
        self._lines: list[str | None] = []
        self._places: dict[str, tuple[tuple[int, int], ...]] = {}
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
            latest = self._places.get(line, ())[1 - PLACES_TRIED :]
            self._places[line] = (*latest, (len(self._lines), number))
        self._lines.append(line)

    def _reference(self, lines: list[str], at: int) -> tuple[int, str]:
        """How many lines from `at` one marker can stand for, and that marker."""
        line, count, step = lines[at], 0, None
        for start, number in self._places.get(line, ()):
            if (length := self._match(lines, at, start)) >= count:
                count, step = length, number
        if at and self._lines[-1] == line:
            end = at
            while end < len(lines) and lines[end] == line:
                end += 1
            if end - at >= count:
                count, step = end - at, None
        if not count or count + sum(map(len, lines[at : at + count])) < MIN_REPEAT_CHARS:
            return 0, ""
        return count, markers.run(count) if step is None else markers.repeat(count, step, line)

    def _match(self, lines: list[str], at: int, start: int) -> int:
        length, limit = 0, min(len(lines) - at, len(self._lines) - start)
        while length < limit and self._lines[start + length] == lines[at + length]:
            length += 1
        return length
