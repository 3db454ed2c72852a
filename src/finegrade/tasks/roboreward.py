"""A RoboReward split, as pairs of videos that show one instruction and differ in reward."""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from finegrade.errors import InputError
from finegrade.tasks.fields import build_task
from finegrade.tasks.reading import read_fields
from finegrade.tasks.task import BadTask, Task

METADATA = "metadata.jsonl"


class _Row(msgspec.Struct):
    file_name: str
    task: str
    reward: float | None = None


class _Video(NamedTuple):
    file_name: str
    reward: float


def find_split(path: Path) -> Path | None:
    """The split's list of videos, given that file or its folder."""
    metadata = path if path.name == METADATA else path / METADATA
    try:
        fields = next(read_fields(metadata)).fields
    except (InputError, OSError, StopIteration):
        return None
    return metadata if isinstance(fields, dict) and {"file_name", "task"} <= fields.keys() else None


def read_pairs(metadata: Path) -> Iterator[Task | BadTask]:
    """Random pairs in a fixed random order. The higher reward is labelled 1, and the other 0.

    No video is in two pairs, so that each pair is a trial of its own.
    """
    videos: dict[str, list[_Video]] = defaultdict(list)
    for line, fields, fault in read_fields(metadata):
        try:
            row = msgspec.convert(fields, _Row, strict=False)
        except msgspec.ValidationError as error:
            yield BadTask(line, InputError(f"{metadata}, line {line}: {fault or error}"))
            continue
        if row.reward is not None and abs(row.reward) < float("inf"):
            videos[" ".join(row.task.split())].append(_Video(row.file_name, row.reward))
    rng = random.Random(0)
    pairs = [(task, a, b) for task, own in videos.items() for a, b in _pairs(own, rng)]
    if not pairs:
        raise InputError(f"{metadata} has no two videos of one task that differ in reward.")
    rng.shuffle(pairs)
    for problem, a, b in pairs:
        name = f"{a.file_name} | {b.file_name}"
        files = [{"path": a.file_name}, {"path": b.file_name}]
        labels = [a.reward > b.reward, b.reward > a.reward]
        try:
            fields = {"id": name, "problem": problem, "candidates": files, "labels": labels}
            yield build_task(fields, 0, metadata.parent)
        except InputError as error:
            yield BadTask(name, InputError(f"{metadata}: {error}"))


def _pairs(videos: list[_Video], rng: random.Random) -> Iterator[list[_Video]]:
    waiting: list[_Video] = []  # all of one reward
    for video in rng.sample(videos, len(videos)):
        if waiting and waiting[-1].reward != video.reward:
            yield rng.sample([waiting.pop(), video], 2)
        else:
            waiting.append(video)
