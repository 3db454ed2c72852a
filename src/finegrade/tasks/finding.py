"""Turn any paths into tasks: task files, logs of agent runs, or a RoboReward split."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from finegrade.errors import InputError
from finegrade.tasks import roboreward
from finegrade.tasks.grouping import group_runs
from finegrade.tasks.parquet_records import is_parquet
from finegrade.tasks.reading import STDIN, count_tasks, read_tasks
from finegrade.tasks.task import BadTask, Task
from finegrade.trajectories import UnknownFormatError, load_trajectories
from finegrade.trajectories.archives import is_archive

PathLike = str | os.PathLike[str]


def load_tasks(*paths: PathLike) -> Iterator[Task | BadTask]:
    """The tasks in task files, RoboReward splits, and files, folders or archives of runs.

    Runs of one task become its candidates, whichever of the paths holds them. They come last.
    """
    logs = []
    for path in paths:
        if split := roboreward.find_split(Path(path)):
            yield from roboreward.read_pairs(split)
        elif is_task_file(path):
            yield from read_tasks(path)
        else:
            logs.append(path)
    yield from group_runs(run for path in logs for run in load_trajectories(path))


def count_all(paths: Sequence[PathLike]) -> int | None:
    """How many items `load_tasks` yields, or None where that takes long to find."""
    counts = [
        count_tasks(path) if not roboreward.find_split(Path(path)) and is_task_file(path) else None
        for path in paths
    ]
    return None if None in counts else sum(filter(None, counts))


def is_task_file(path: PathLike) -> bool:
    """False for runs. True also for what is neither, since `read_tasks` says best what is wrong."""
    if path == STDIN or is_parquet(path) or not os.path.isfile(path):
        return not os.path.isdir(path)
    if is_archive(Path(path)):
        return False
    try:
        next(read_tasks(path))
    except InputError:
        try:
            next(load_trajectories(path), None)
        except UnknownFormatError:
            return True
        return False
    return True
