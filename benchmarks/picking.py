"""The labelled tasks that the benchmarks with a real model choose from."""

from pathlib import Path

from finegrade.evaluation.judging import is_mixed
from finegrade.tasks import Task, load_tasks


def mixed(path: str | Path) -> list[Task]:
    """A file's tasks that have both right and wrong candidates."""
    return [task for task in load_tasks(path) if isinstance(task, Task) and is_mixed(task.labels)]


def size(task: Task) -> int:
    """The characters that a verifier has to read."""
    return len(task.problem) + sum(map(len, set(task.candidates)))
