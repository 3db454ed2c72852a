"""Carries out one call for one task, for real or as a dry run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from finegrade.bridge import Work, drained
from finegrade.errors import InputError
from finegrade.tasks import Task
from finegrade.usage import Usage
from finegrade.verifier import audit, scoring
from finegrade.verifier.candidates import listed, open_case
from finegrade.verifier.forecast import Rehearsal
from finegrade.verifier.judge import Judge
from finegrade.verifier.results import Result
from finegrade.verifier.setup import Setup
from finegrade.verifier.ticker import ticking

T = TypeVar("T")
Call = Callable[[Judge], Work[T]]
TaskLike = Task | tuple[str | None, Sequence[Any]]

CALLS: dict[str, Call[Result]] = {
    "score": scoring.score,
    "compare": scoring.compare,
    "select": audit.select,
}


def in_hand(task: TaskLike) -> TaskLike:
    """The task with any iterator of candidates read out, on the caller's own thread."""
    return tuple(map(drained, task)) if isinstance(task, tuple) else task


async def perform(setup: Setup, call: Call[T], task: TaskLike) -> T:
    judge = await open_judge(setup, task)
    with ticking(setup.options.progress) as judge.on_reading:
        return await call(judge)


async def rehearse(setup: Setup, call: Call[Any], task: TaskLike) -> Usage:
    judge = await open_judge(setup, task, Rehearsal)
    await call(judge)
    return judge.tally.total


async def open_judge(setup: Setup, task: TaskLike, kind: type[Judge] = Judge) -> Judge:
    images = setup.options.images
    if isinstance(task, Task):
        images = list(task.images) or images
        task = task.problem, task.candidates
    elif not isinstance(task, tuple | list) or len(task) != 2:
        raise InputError(f"A task must be a pair, (problem, candidates), not {task!r:.60}.")
    problem, candidates = task
    return await kind.open(setup, await open_case(problem, listed(candidates), images))
