"""The commands `score`, `compare` and `select`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from finegrade import bridge
from finegrade.cli.inputs import STDIN, AsText, Problem, candidate, problem_text
from finegrade.cli.options import (
    CALIBRATION,
    CHOOSING,
    JUDGING,
    DryRun,
    Json,
    OnRay,
    RecordPath,
    with_options,
)
from finegrade.cli.output import note
from finegrade.cli.running import Job, Run
from finegrade.errors import InputError
from finegrade.tasks import BadTask, Task, load_tasks
from finegrade.tasks.finding import count_all, is_task_file
from finegrade.tasks.roboreward import find_split
from finegrade.trajectories import load_trajectories
from finegrade.trajectories.archives import is_archive
from finegrade.verifier import Verifier
from finegrade.verifier.style import Style

Inputs = Annotated[
    list[str] | None,
    Argument(
        help="Candidates as text, files or - for standard input. "
        "Or one task file, or a folder or archive of runs.",
        show_default=False,
    ),
]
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
        ray: OnRay = False,
    ) -> None:
        if not inputs and sys.stdin.isatty():
            raise InputError(f"Give candidates or a task file. See: finegrade {call} --help")
        inputs = inputs or [STDIN]
        jobs: Iterator[Job]
        if problem is None and len(inputs) == 1 and _holds_tasks(inputs[0]):
            jobs, total = _jobs(call, _tasks_in(inputs[0])), count_all(inputs)
        else:
            candidates = tuple(candidate(given, text) for given in inputs)
            if call == "select" and len(candidates) == 1:
                note("One candidate leaves no choice. If it is a task file, leave out --problem.")
            jobs, total = _jobs(call, iter([Task("", problem_text(problem, text), candidates)])), 1
        setup = Verifier(**options, progress=total == 1 and not (dry_run or ray)).setup()
        if threshold is not None and not all(
            Style.of(setup, bridge.run(engine.profile())).calibrated for engine in setup.engines()
        ):
            note(
                "Warning: these scores are not calibrated, and a small model passes wrong answers. "
                "Fit a calibration with `finegrade eval --fit`, and pass it as --calibration."
            )
        run = Run(setup, call, json, threshold, ray)
        sys.exit(run.estimate(jobs) if dry_run else run.judge(jobs, total, record))

    command.__name__, command.__doc__ = call, purpose
    return with_options(*JUDGING, CALIBRATION, *(CHOOSING if call == "select" else ()))(command)


score = _command("score", "Give each candidate a reward from 0 to 1.")
compare = _command("compare", "Give the rewards of two candidates, judged side by side.")
select = _command("select", "Pick the best of several candidates.")


def _holds_tasks(given: str) -> bool:
    """With no task given, a lone path is either one run, which holds its own, or many tasks."""
    if is_task_file(given) or find_split(Path(given)) or is_archive(Path(given)):
        return True
    return len(list(islice(load_trajectories(given), 2))) > 1


def _tasks_in(given: str) -> Iterator[Task | BadTask]:
    """What holds no task at all is often an answer whose --problem was forgotten."""
    tasks = load_tasks(given)
    try:
        yield from islice(tasks, 1)
    except InputError as error:
        advice = "If that is a candidate and not a task file, give its task with --problem."
        raise InputError(f"{error}\n{advice}") from error
    yield from tasks


def _jobs(call: str, tasks: Iterator[Task | BadTask]) -> Iterator[Job]:
    """A job for each task, but `score` has one for each candidate."""
    for task in tasks:
        label: dict[str, Any] = {} if task.id == "" else {"id": task.id}
        if call == "score" and isinstance(task, Task) and (label or len(task.candidates) > 1):
            for index, alone in enumerate(task.candidates):
                yield Job(label | {"candidate": index}, replace(task, candidates=(alone,)))
        else:
            yield Job(label, task)
