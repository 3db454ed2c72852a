"""The command `eval`."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from finegrade.cli import figures, output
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
from finegrade.errors import InputError
from finegrade.tasks import BadTask, Task, load_tasks
from finegrade.tasks.finding import count_all
from finegrade.usage import Usage
from finegrade.verifier import Options
from finegrade.verifier.record import Record, read_records

if TYPE_CHECKING:
    from finegrade.evaluation import Plan

Paths = Annotated[
    list[str],
    Argument(
        help="Labelled task files, folders or archives of runs, a RoboReward split, "
        "or the record of an earlier evaluation.",
        show_default=False,
    ),
]
Vary = Annotated[
    list[str] | None,
    Option(
        help="Also run variants: readout=discrete,winner, scale=2,5, k=1,4, criterion, "
        "strategy=..., reasoning=on,off, model=... Join with ; to cross them.",
        show_default=False,
    ),
]
BaselinesOnly = Annotated[bool, Option("--baselines-only", help="Use no model.")]
JudgeAll = Annotated[bool, Option("--all", help="Also judge tasks with only one label.")]
MixedOnly = Annotated[bool, Option("--mixed-only", help="Leave such tasks out of every figure.")]
Limit = Annotated[int | None, Option(min=1, help="Take only the first tasks.")]
FitPath = Annotated[Path | None, Option(help="Fit a calibration, check it, and save it here.")]
PlotPath = Annotated[Path | None, Option(help="Plot accuracy against cost: .png, .svg or .pdf.")]


@with_options(*JUDGING, CALIBRATION, *CHOOSING)
def evaluate(
    options: dict[str, Any],
    paths: Paths,
    baselines_only: BaselinesOnly = False,
    vary: Vary = None,
    judge_all: JudgeAll = False,
    mixed_only: MixedOnly = False,
    limit: Limit = None,
    fit: FitPath = None,
    plot: PlotPath = None,
    json: Json = False,
    record: RecordPath = None,
    dry_run: DryRun = False,
    ray: OnRay = False,
) -> None:
    """Measure the verifier on labelled tasks, against free baselines."""
    from finegrade.evaluation import Plan, estimate_tasks

    if fit and (baselines_only or mixed_only):
        raise InputError("--fit needs every task judged: no --baselines-only or --mixed-only.")
    _check_targets(paths, record, fit, plot)
    everything = judge_all or bool(fit)
    plan = Plan(Options(**options), tuple(vary or ()), everything, baselines_only, bool(record))
    if all(map(_is_record, paths)):
        if dry_run or plan.vary or baselines_only or options != {"cache": True}:
            raise InputError("A record is only summarised again. Give its tasks to judge anew.")
        stored = (r for path in paths for r in read_records(Path(path)) if "id" in r)
        records = _part(stored, mixed_only, limit)
    elif dry_run:
        _print_estimate(estimate_tasks(_part(load_tasks(*paths), mixed_only, limit), plan), json)
        return
    else:
        total = None if mixed_only else count_all(paths)
        tasks = _part(load_tasks(*paths), mixed_only, limit)
        records = _judged(tasks, plan, min(filter(None, [total, limit]), default=None), ray)
    sys.exit(_report(records, json, record, fit, plot))


def _judged(
    tasks: Iterator[Task | BadTask], plan: "Plan", total: int | None, ray: bool
) -> Iterator[Record]:
    from finegrade.cluster import spread
    from finegrade.evaluation import judge_tasks

    def judge(options: Options, chunk: Iterator[Task | BadTask]) -> Iterator[Record]:
        return judge_tasks(chunk, replace(plan, options=options))

    if ray and not plan.baselines_only:
        records: Iterator[Record] = spread(judge, tasks, [*plan.setups().values()], output.note)
    else:
        records = judge(plan.options, tasks)
    with output.progress_bar(total) as advance:
        for record in records:
            yield record
            advance()


def _report(
    records: Iterator[Record], json: bool, record: Path | None, fit: Path | None, plot: Path | None
) -> int:
    """Gives the exit status. The figures are printed even if no calibration can be fitted."""
    from finegrade.evaluation import summarise
    from finegrade.evaluation.fitting import Fit
    from finegrade.evaluation.plot import save_plot

    fitting = Fit()
    first = list(islice(records, 1))  # a run that cannot start leaves an earlier record as it is
    with output.recording(record) as save:

        def seen(task: Record) -> Record:
            save(lambda: task)
            for name, attempt in {"": task, **task.get("variants", {})}.items():
                if error := attempt.get("error"):
                    output.note(f"Error in task {task['id']}{name and f' ({name})'}: {error}")
            if fit:
                fitting.add(task)
            return task

        evaluation = summarise(map(seen, chain(first, records)))
        try:
            if fit:
                calibration, evaluation["calibration"] = fitting.finish()
                calibration.save(fit, held_out=evaluation["calibration"]["held_out"])
        finally:
            save(lambda: evaluation)
            (output.print_json if json else figures.print_evaluation)(evaluation)
    if plot:
        save_plot(evaluation, plot)
    results = filter(None, (evaluation["verifier"], *evaluation["variants"]))
    if any(result["failed"] or result["incomplete"] for result in results):
        return output.NOT_JUDGED
    return output.BAD_INPUT if evaluation["coverage"]["unreadable"] else 0


def _part(items: Iterator[Any], mixed_only: bool, limit: int | None) -> Iterator[Any]:
    """The tasks, or their records, that were asked for."""
    from finegrade.evaluation.judging import is_mixed

    def wanted(item: Task | BadTask | Record) -> bool:
        if isinstance(item, BadTask) or not mixed_only:
            return True
        return is_mixed(item.labels if isinstance(item, Task) else item.get("labels"))

    return islice(filter(wanted, items), limit)


def _is_record(path: str) -> bool:
    try:
        return os.path.isfile(path) and next(read_records(Path(path)), None) is not None
    except InputError:
        return False


def _check_targets(
    paths: list[str], record: Path | None, fit: Path | None, plot: Path | None
) -> None:
    """Fail before the run, not after it, and never write over anything but our own output."""
    from finegrade.plots import new_figure
    from finegrade.verifier.calibration import load_calibration

    taken = {Path(path).resolve() for path in paths}
    for target in filter(None, (record, fit, plot)):
        if target.resolve() in taken:
            raise InputError(f"{target} is in use by this command. Name another file to write.")
        if not target.parent.is_dir() or target.is_dir():
            raise InputError(f"{target} must name a file in a folder that exists.")
        taken.add(target.resolve())
    if fit and fit.is_file() and fit.stat().st_size:
        try:
            load_calibration(fit)
        except InputError as error:
            raise InputError(f"--fit writes over nothing but a calibration: {fit}") from error
    if plot:
        new_figure(plot)


def _print_estimate(costs: dict[str, Usage], json: bool) -> None:
    if json:
        output.print_json({name: usage.as_dict() for name, usage in costs.items()})
        return
    for name, usage in costs.items():
        print(output.plain(f"{name}: about {output.describe(usage)}"))
