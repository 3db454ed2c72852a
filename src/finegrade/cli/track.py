"""The command `track`."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from finegrade import bridge
from finegrade.cli import curves, output
from finegrade.cli.inputs import AsText, Problem, candidate, problem_text
from finegrade.cli.options import JUDGING, DryRun, Every, Json, RecordPath, with_options
from finegrade.cli.running import print_estimate
from finegrade.cli.tables import number
from finegrade.errors import InputError, VerifierError
from finegrade.media import is_media
from finegrade.trajectories import Trajectory
from finegrade.verifier import Options, Progress, StopRule
from finegrade.verifier.following import Follower
from finegrade.verifier.forecast import Rehearsal
from finegrade.verifier.record import Record, failure_record, header, to_record
from finegrade.verifier.setup import Setup
from finegrade.verifier.steps import load_runs, open_run
from finegrade.verifier.tracking import Curve, progress_setup, track_many

Tracked = Iterator[tuple[Trajectory, Progress | VerifierError]]


@with_options(*JUDGING)
def track(
    options: dict[str, Any],
    inputs: Annotated[
        list[str], Argument(help="Logs, folders or archives of runs, a video, or steps as text.")
    ],
    problem: Problem = None,
    text: AsText = False,
    every: Every = 1,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Watch a log as it is written, until Ctrl-C.")
    ] = False,
    idle: Annotated[
        float | None, Option(min=0, help="End --follow after so many seconds with no change.")
    ] = None,
    stop: Annotated[
        Path | None, Option(help="A rule from fit-stop. Exit with status 1 if it says stop.")
    ] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Exit with status 1 if a run ends below this.")
    ] = None,
    plot: Annotated[Path | None, Option(help="Save the curves as .png, .svg or .pdf.")] = None,
    json: Json = False,
    record: RecordPath = None,
    dry_run: DryRun = False,
) -> None:
    """Score a run after each of its steps, and draw the curve."""
    if follow and len(inputs) > 1:
        raise InputError("--follow watches one log.")
    if idle is not None and not follow:
        raise InputError("--idle goes with --follow.")
    if dry_run and follow:
        raise InputError("--dry-run cannot foresee the steps of a log. Leave out --follow.")
    task, save_plot = problem_text(problem, text), curves.plotter(plot)
    rule = StopRule.load(stop) if stop else None
    runs = [] if follow else _runs([candidate(given, text) for given in inputs])
    setup = progress_setup(Options().but(**options, progress=len(runs) == 1))
    if dry_run:
        played = track_many(setup, runs, task, every, rule, Rehearsal)
        costs = ((_name(run), r.usage if isinstance(r, Progress) else r) for run, r in played)
        sys.exit(print_estimate(costs, json))
    shown = _Display(json, rule, threshold, live=follow)
    if follow:
        tracked = _follow(setup, Path(inputs[0]), task, shown, every, idle)
    else:
        tracked = track_many(setup, runs, task, every, rule)
    status, drawn = 0, []
    with output.recording(record) as save:
        for run, result in tracked:
            save(partial(shown.record, run, result, evidence=True))
            status = max(status, shown.report(run, result))
            if plot and isinstance(result, Progress):
                drawn.append((output.plain(_name(run)), result))
    if drawn:
        save_plot(drawn)
    output.note_spent()
    sys.exit(status)


@dataclass(frozen=True)
class _Display:
    json: bool
    rule: StopRule | None
    threshold: float | None
    live: bool

    def step(self, curve: Curve) -> None:
        step = len(curve.run)
        if self.json:
            output.print_json(header("step") | {"step": step, "score": curve.scores[step]})
        else:
            print(curves.bar(step, curve.scores[step]), flush=True)

    def record(self, run: Trajectory, result: Progress | VerifierError, evidence: bool) -> Record:
        about = {"id": run.task_id, "source": run.source, "label": run.label}
        if isinstance(result, VerifierError):
            return about | failure_record(result)
        stopped = {"stopped_at": self._stopped_at(result)} if self.rule else {}
        return about | to_record(result, evidence) | stopped

    def report(self, run: Trajectory, result: Progress | VerifierError) -> int:
        """Print a run's result, and give its exit status."""
        if self.json:
            output.print_json(self.record(run, result, evidence=False))
        if isinstance(result, VerifierError):
            output.note(f"Error in {_name(run)}: {result}")
            return output.exit_status(result)
        stopped_at = self._stopped_at(result)
        if not self.json:
            lines = [] if self.live else [_name(run), *map(curves.bar, result.steps, result.scores)]
            lines.append(
                f"final {number(result.final)}  VOC {number(result.voc)}  "
                f"{result.model} ({result.readout})"
            )
            lines += [f"The rule says stop at step {stopped_at}."] if stopped_at else []
            print(output.plain("\n".join(lines)), flush=True)
        if result.final is None or None in result.scores:
            return output.NOT_JUDGED
        below = output.is_below(result.final, self.threshold, _name(run))
        return output.BELOW_THRESHOLD if below or stopped_at else 0

    def _stopped_at(self, result: Progress) -> int | None:
        return self.rule.stops_at(result.steps, result.scores) if self.rule else None


def _runs(given: list[str | Path | Trajectory]) -> list[Trajectory]:
    """Text and pictures are the steps of one run. Any other file holds whole runs."""
    whole = (item for item in given if not isinstance(item, str))
    logs = [item for item in whole if isinstance(item, Trajectory) or not is_media(item)]
    if not logs:
        return [open_run(given[0] if len(given) == 1 and isinstance(given[0], Path) else given)]
    if len(logs) < len(given):
        raise InputError("Give either files of runs or the steps of one run, not both.")
    return [run for log in logs for run in (load_runs(log) if isinstance(log, Path) else [log])]


def _follow(
    setup: Setup, log: Path, problem: str, shown: _Display, every: int, idle: float | None
) -> Tracked:
    follower = Follower(setup, log, problem, shown.step, shown.rule, every)
    with suppress(KeyboardInterrupt):
        bridge.run(follower.watch(math.inf if idle is None else idle))
    if result := bridge.run(follower.result()):
        yield Trajectory("", (), source=log.name), result


def _name(run: Trajectory) -> str:
    outcome = "" if run.label is None else f" (label {run.label:g})"
    return (run.source or run.task_id or "the run") + outcome
