"""Turns whatever users hold into the steps of a run, and renders each step once."""

import math
import os
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from finegrade.content import Content, Part, text_of
from finegrade.errors import InputError
from finegrade.media import is_media, load_images
from finegrade.prompts.quoting import quote_content
from finegrade.trajectories import (
    Block,
    Step,
    Trajectory,
    UnknownFormatError,
    load_trajectories,
    parse_trajectory,
)
from finegrade.trajectories.documents import read_beside, reading, records_with
from finegrade.trajectories.parsing import only
from finegrade.trajectories.render import render
from finegrade.verifier.candidates import MAX_CHARS, Candidate, listed


def open_run(given: Any) -> Trajectory:
    """A run from a list of steps, a message list, a log's path, or a video with a step a frame."""
    match given:
        case Trajectory():
            run = given
        case os.PathLike() if is_media(given):
            run = Trajectory("", tuple(map(open_step, load_images(given))))
        case os.PathLike():
            with reading(given):
                run = only(load_runs(Path(given)))
        case Mapping():
            run = _plain_run(given, "") if _is_plain(given) else parse_trajectory(given)
        case str():
            raise InputError("`steps` must be a list, not one string. For a file, pass a Path.")
        case _:
            items = listed(given, "steps")
            is_log = any(isinstance(item, Mapping) for item in items)
            run = parse_trajectory(items) if is_log else Trajectory("", (*map(open_step, items),))
    if not run.steps:
        raise InputError("The run has no steps yet.")
    return run


def load_runs(path: Path) -> Iterator[Trajectory]:
    """The runs in a log, a folder or an archive, or in JSON of the form `{problem, steps}`."""
    try:
        yield from load_trajectories(path)
    except UnknownFormatError:
        data = read_beside(path)
        records = data if records_with(data, "steps") else [data]
        if _is_texts(data):
            records = [{"steps": data}]
        if not all(map(_is_plain, records)):
            raise
        for number, record in enumerate(records, 1):
            yield _plain_run(record, str(record.get("id", f"{path.name}, run {number}")))


def _is_texts(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and all(isinstance(item, str) for item in data)


def _is_plain(record: Any) -> bool:
    return isinstance(record, Mapping) and _is_texts(record.get("steps"))


def _plain_run(record: Mapping[str, Any], source: str) -> Trajectory:
    problem, label = record.get("problem", ""), record.get("label")
    if not isinstance(problem, str) or not isinstance(label, int | float | None):
        raise InputError(f"In {source or 'a run'}, `problem` must be text and `label` a number.")
    label = None if label is None or math.isnan(label) else float(label)
    return Trajectory(problem, tuple(map(open_step, record["steps"])), label, source=source)


def open_step(given: Any, images: Any = None) -> Step:
    """One step from text, a Step, a Candidate, one turn's messages, or a picture."""
    match given:
        case Step(blocks):
            pass
        case str():
            blocks = (Block("agent", given),)
        case Candidate(text, shown):
            blocks = open_step(text, shown).blocks
        case Mapping() | [Mapping(), *_]:
            # Once the agent has had a turn, a user's message no longer counts as the task.
            turn = [given] if isinstance(given, Mapping) else given
            run = parse_trajectory([{"role": "assistant", "content": ""}, *turn])
            blocks = tuple(block for step in run.steps for block in step.blocks)
        case None | int() | float():
            raise InputError(f"A step must be text, messages or a picture, not {given!r}.")
        case _:
            blocks = (Block("result", "", images=load_images(given)),)
    if pictures := load_images(images):
        blocks += (Block("result", "", images=pictures),)
    return Step(blocks)


class Prefixes:
    """A growing run. Every prefix is a slice of `parts`, so that its text is held only once."""

    parts: list[Part]

    def __init__(self) -> None:
        self._restart([])

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def content(self) -> Content:
        return tuple(self.parts)

    def append(self, step: Step) -> None:
        self._waiting.append(step)
        content = quote_content(next(self._rendered))
        self.steps.append(step)
        self.parts += content
        self._size += len(text_of(content))
        if self._size > MAX_CHARS:
            self.truncate(len(self) - 1)
            raise InputError(f"A run may hold at most {MAX_CHARS:,} characters.")

    def truncate(self, count: int) -> None:
        """Keep the first steps only. Later steps must not refer to lines of the dropped ones."""
        parts = self.parts
        self._restart(self.steps[:count])
        self.parts = parts[: len(self.parts)]  # equal, and earlier readings already hold these

    def _restart(self, steps: list[Step]) -> None:
        self.steps: list[Step] = []
        self.parts = []
        self._size = 0
        self._waiting: deque[Step] = deque()
        self._rendered = render(iter(self._waiting.popleft, None))
        for step in steps:
            self.append(step)
