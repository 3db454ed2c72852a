"""What a task file yields."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finegrade.content import Image
from finegrade.errors import InputError

TaskId = int | str
Candidate = str | Path | list[Any] | dict[str, Any]


@dataclass(frozen=True)
class Task:
    """A problem and the candidates to choose from.

    A candidate is text, the path of a file, or a run as parsed JSON. `labels` and `sources`
    have one entry a candidate: its true quality (None if unknown), and where it came from.
    `images` are paths, URLs or pictures that belong to the problem.
    """

    id: TaskId
    problem: str
    candidates: tuple[Any, ...]
    labels: tuple[float | None, ...] | None = None
    sources: tuple[str, ...] | None = None
    images: tuple[Path | str | Image, ...] = ()


@dataclass(frozen=True)
class BadTask:
    """A task that could not be read. `error` names the file, the line and the cause."""

    id: TaskId
    error: InputError
