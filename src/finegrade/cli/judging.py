"""The commands `score`, `compare` and `select`."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from finegrade.cli.inputs import STDIN, AsText, Problem, argument, problem_text
from finegrade.cli.options import CHOOSING, JUDGING, Json, RecordPath, with_options
from finegrade.cli.running import Job, Run
from finegrade.errors import InputError
from finegrade.tasks import BadTask, Task, count_tasks, read_tasks
from finegrade.trajectories import UnknownFormatError, load_trajectory
from finegrade.verifier import Verifier

Inputs = Annotated[
    list[str] | None,
    Argument(
        help="Candidates as text, files or - for standard input. Or one task file.",
        show_default=False,
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate the cost, and send no prompt.")]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="Exit with status 1 if a score is below this.")
]


def _command(call: str, purpose: str) -> Any:
    def command(
        options: dict[str, Any],
        inputs: Inputs = None,
        problem: Problem = None,
        text: AsText = False,
        threshold: Threshold = None,
        json: Json = False,
        record: RecordPath = None,
        dry_run: DryRun = False,
    ) -> None:
        if not inputs and sys.stdin.isatty():
            raise InputError(f"Give candidates or a task file. See: finegrade {call} --help")
        inputs = inputs or [STDIN]
        jobs: Iterator[Job]
        if problem is None and len(inputs) == 1 and _is_task_file(inputs[0]):
            jobs, total = _jobs(call, read_tasks(inputs[0])), count_tasks(inputs[0])
        else:
            candidates = tuple(argument(given, text) for given in inputs)
            jobs, total = _jobs(call, iter([Task("", problem_text(problem, text), candidates)])), 1
        setup = Verifier(**options, progress=total == 1 and not dry_run).setup()
        run = Run(setup, call, json, threshold)
        sys.exit(run.estimate(jobs) if dry_run else run.judge(jobs, total, record))

    command.__name__, command.__doc__ = call, purpose
    return with_options(*JUDGING, *(CHOOSING if call == "select" else ()))(command)


score = _command("score", "Give each candidate a reward from 0 to 1.")
compare = _command("compare", "Give the rewards of two candidates, judged side by side.")
select = _command("select", "Pick the best of several candidates.")


def _is_task_file(given: str) -> bool:
    """With no task given, a lone file is either a run, which holds its own, or a task file."""
    if given == STDIN or not os.path.isfile(given):
        return not os.path.isdir(given)
    try:
        next(read_tasks(given))
    except InputError:
        try:
            load_trajectory(Path(given))
        except UnknownFormatError:
            return True
        return False
    return True


def _jobs(call: str, tasks: Iterator[Task | BadTask]) -> Iterator[Job]:
    """A job for each task, but `score` has one for each candidate."""
    for task in tasks:
        label: dict[str, Any] = {} if task.id == "" else {"id": task.id}
        if call == "score" and isinstance(task, Task) and (label or len(task.candidates) > 1):
            for index, candidate in enumerate(task.candidates):
                yield Job(label | {"candidate": index}, replace(task, candidates=(candidate,)))
        else:
            yield Job(label, task)
