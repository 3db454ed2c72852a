"""Turns whatever users hold into what a verifier is shown."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finegrade.content import Content, Image, text_of
from finegrade.errors import InputError
from finegrade.media import is_media, load_images
from finegrade.trajectories import (
    Trajectory,
    UnknownFormatError,
    load_trajectory,
    parse_trajectory,
)
from finegrade.trajectories.parsing import run_or_text

MAX_CANDIDATES = 10_000
MAX_CHARS = 50_000_000


@dataclass(frozen=True)
class Candidate:
    """An answer that comes with images or a video of its own."""

    text: str = ""
    images: Any = None


@dataclass(frozen=True)
class Case:
    """A task and its candidates, ready to be shown."""

    problem: Content
    candidates: list[Content]
    given: Sequence[Any]  # the candidates as the caller holds them
    growing: bool = False  # as in Question


async def open_case(problem: str | None, candidates: Sequence[Any], images: Any = None) -> Case:
    """With no `problem`, the task comes from the first candidate that is an agent's run."""
    if images is None and all(isinstance(candidate, str) for candidate in candidates):
        return _case(problem, candidates, images)
    return await asyncio.to_thread(_case, problem, candidates, images)


def listed(candidates: Any, name: str = "candidates") -> list[Any]:
    """Any collection as a list, but not a lone string, which would fall apart into letters."""
    if isinstance(candidates, str | bytes | Mapping) or not hasattr(candidates, "__iter__"):
        raise InputError(f"`{name}` must be a list, not {type(candidates).__name__}.")
    items = list(candidates)
    if not 1 <= len(items) <= MAX_CANDIDATES:
        raise InputError(f"Give 1 to {MAX_CANDIDATES:,} {name}, not {len(items):,}.")
    return items


def is_empty(content: Content) -> bool:
    return all(isinstance(part, str) and not part.strip() for part in content)


def _case(problem: str | None, candidates: Sequence[Any], images: Any) -> Case:
    loaded = [_load(candidate) for candidate in candidates]
    if problem is None or problem == "":
        problem = next((c.problem for c in loaded if isinstance(c, Trajectory) and c.problem), "")
    if not isinstance(problem, str) or not problem.strip():
        raise InputError("The task is missing: give it as text, in problem= or --problem.")
    contents = [c.content if isinstance(c, Trajectory) else c for c in loaded]
    case = Case((problem, *load_images(images)), contents, candidates)
    if max(len(text_of(content)) for content in (case.problem, *contents)) > MAX_CHARS:
        raise InputError(f"A task or a candidate may hold at most {MAX_CHARS:,} characters.")
    return case


def _load(candidate: Any) -> Content | Trajectory:
    """A string is always text. Only a path object makes a file be read."""
    match candidate:
        case str():
            return (candidate,)
        case None:
            return ("",)
        case Trajectory():
            return candidate
        case Candidate(text, images):
            return (text, *load_images(images))
        case os.PathLike():
            return _load_file(Path(candidate))
        case tuple() if all(isinstance(part, str | Image) for part in candidate):
            return candidate
        case list() | Mapping():
            return parse_trajectory(candidate)
        case int() | float():
            raise InputError(f"A candidate must be text, not the number {candidate!r}.")
    return load_images(candidate)


def _load_file(path: Path) -> Content | Trajectory:
    if is_media(path):
        return load_images(path)
    try:
        if not path.is_fifo():  # a pipe can be read only once
            return load_trajectory(path)
    except UnknownFormatError:
        if path.is_dir():
            raise
    return _load(run_or_text(read_text(path), path))


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARS + 1)  # enough to be refused
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
