"""The command `fit-stop`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from finegrade.cli import output, tables
from finegrade.cli.options import JUDGING, Every, Json, with_options
from finegrade.errors import UnjudgedError, VerifierError
from finegrade.usage import USAGE
from finegrade.verifier import Options, StopRule
from finegrade.verifier.record import header
from finegrade.verifier.steps import load_runs
from finegrade.verifier.tracking import progress_setup, track_many

if TYPE_CHECKING:
    from finegrade.evaluation.intervals import Figure
    from finegrade.evaluation.stopping import Savings


@with_options(*JUDGING)
def fit_stop(
    options: dict[str, Any],
    inputs: Annotated[list[Path], Argument(help="Logs, folders or archives of labelled runs.")],
    out: Annotated[Path, Option("--out", "-o", help="Where to save the rule.")],
    max_lost: Annotated[float, Option(help="The share of good runs that may be stopped.")] = 0.05,
    good_from: Annotated[float, Option(help="The lowest label of a good run.")] = 1.0,
    every: Every = 1,
    json: Json = False,
) -> None:
    """Fit a rule that stops hopeless runs early, for `track --stop`."""
    from finegrade.evaluation.stopping import LabelledCurve, check_enough, fit_stop_rule

    StopRule.check_writable(out)
    given = [run for path in inputs for run in load_runs(path)]
    runs = [run for run in given if run.label is not None and run.steps]
    if left_out := len(given) - len(runs):
        output.note(f"{left_out} of {len(given)} runs have no verdict or no steps: left out.")
    unscored = [
        LabelledCurve((), (), (run.label or 0) >= good_from, run.task_id or run.problem)
        for run in runs
    ]
    check_enough(unscored, max_lost)
    tracked = track_many(progress_setup(Options().but(**options)), runs, None, every)
    curves = []
    with output.progress_bar(len(runs), "runs") as advance:
        for curve, (run, result) in zip(unscored, tracked, strict=True):
            # A rule fitted on curves with holes would not keep its limit on whole ones.
            if isinstance(result, VerifierError) or None in result.scores:
                cause = result if isinstance(result, VerifierError) else " ".join(result.warnings)
                output.note(f"{run.source} is left out: {cause}")
            else:
                curves.append(replace(curve, steps=result.steps, scores=result.scores))
                model, criteria = result.model, tuple(result.criteria)
            advance()
    if not curves:
        raise UnjudgedError("No run could be scored, so there is no rule.")
    fit = fit_stop_rule(curves, max_lost)
    fit = replace(fit, rule=replace(fit.rule, model=model, criteria=criteria))
    fit.rule.save(out)
    if json:
        output.print_json(header("stop-fit") | asdict(fit) | {"usage": USAGE.snapshot()})
    else:
        print(output.plain(f"Saved in {out}: {fit.rule}."))
        tables.print_table(
            ["on held-out runs", "good runs lost", "failed runs stopped", "steps saved"],
            [("this rule", *_cells(fit.held_out)), ("a step limit", *_cells(fit.step_limit))],
        )
    output.note_spent()


def _cells(found: "Savings") -> tuple[str, ...]:
    return (
        f"{found.good_runs_lost} of {found.good_runs}{_interval(found.share_lost)}",
        f"{found.failed_runs_stopped} of {found.failed_runs}",
        f"{found.steps_saved:,} of {found.steps:,}{_interval(found.share_saved)}",
    )


def _interval(share: "Figure | None") -> str:
    if share is None or share["low"] is None:
        return ""
    return f" ({share['low']:.0%} to {share['high']:.0%})"
