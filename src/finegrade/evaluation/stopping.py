"""Fits a stop rule on labelled runs, and measures it on runs that it was not fitted on.

The rule's form is chosen on the failed runs and a third of the good ones. Its threshold is then
set on the other good runs, by split conformal prediction: a threshold that stops k of n stops a
new good run with a chance of at most (k + 1) / (n + 1).
"""

import math
import random
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from finegrade.errors import InputError
from finegrade.evaluation.intervals import Figure, ratio
from finegrade.verifier import StopRule

FOLDS = 5
GAINS = (0.0, 0.02, 0.1)
NO_GAIN = 1.0  # no score can gain this much, so patience becomes a plain limit on steps


@dataclass(frozen=True)
class LabelledCurve:
    """A whole run's scores and its outcome. Runs of one `task` are never split across folds."""

    steps: Sequence[int]
    scores: Sequence[float | None]
    good: bool
    task: str | None = None

    def saved_by(self, rule: StopRule) -> int:
        """The steps that stopping would have spared. A stop at the last step changes nothing."""
        return self.steps[-1] - (rule.stops_at(self.steps, self.scores) or self.steps[-1])


@dataclass(frozen=True)
class Savings:
    """What stopping did to runs that the rule had not seen."""

    share_lost: Figure | None
    share_saved: Figure | None
    good_runs: int
    good_runs_lost: int
    failed_runs: int
    failed_runs_stopped: int
    steps: int
    steps_saved: int  # in failed runs only: steps cut from a good run are no saving


@dataclass(frozen=True)
class StopFit:
    """The rule from all the runs, and how its like did under cross-validation."""

    rule: StopRule
    held_out: Savings
    step_limit: Savings  # the free baseline: stop every run at one step, fitted the same way


Curves = Sequence[LabelledCurve]
Ladder = list[StopRule]  # each rule stops every run that those before it stop


def fit_stop_rule(curves: Curves, max_lost: float = 0.05) -> StopFit:
    """The rule that saves most steps, and on average stops at most `max_lost` of good runs."""
    check_enough(curves, max_lost)
    return StopFit(
        _fit(curves, max_lost, _ladders),
        _cross_validate(curves, max_lost, _ladders),
        _cross_validate(curves, max_lost, lambda runs: iter([_patience(runs, NO_GAIN)])),
    )


def check_enough(curves: Curves, max_lost: float) -> None:
    """Refuse runs that cannot support the limit. It reads no score, so it can come before them."""
    if not 0 < max_lost < 1:
        raise InputError(f"The share of good runs to lose must be within 0 and 1, not {max_lost}.")
    if not curves:
        raise InputError("A stop rule needs runs with a verdict, both good and failed.")
    good = sum(curve.good for curve in curves)
    if good == len(curves):
        raise InputError("A stop rule needs failed runs too: they are what it saves steps on.")
    if any(_allowed(len(_parts(rest)[1]), max_lost) < 0 for _, rest in _folds(curves)):
        needed = math.ceil((1 / max_lost - 1) * 1.5 * FOLDS / (FOLDS - 1)) + 1
        raise InputError(
            f"To lose at most {max_lost:.3g} of good runs takes about {needed} of them, spread "
            f"over {FOLDS} tasks or more. There are {good}. Add runs, or allow a larger share."
        )


def _fit(curves: Curves, max_lost: float, forms: Callable[[Curves], Iterator[Ladder]]) -> StopRule:
    choosing, setting = _parts(curves)
    failed = [curve for curve in curves if not curve.good]

    def saved(rule: StopRule) -> int:
        return sum(curve.saved_by(rule) for curve in failed)

    allowed = int(max_lost * len(choosing))
    ladder = max(forms(curves), key=lambda rules: saved(_boldest(rules, choosing, allowed)))
    rule = _boldest(ladder, setting, _allowed(len(setting), max_lost))
    return rule if saved(rule) else StopRule()


def _allowed(count: int, max_lost: float) -> int:
    return math.floor(max_lost * (count + 1) + 1e-9) - 1


def _boldest(ladder: Ladder, good: Curves, allowed: int) -> StopRule:
    def lost(rule: StopRule) -> int:
        return sum(curve.saved_by(rule) > 0 for curve in good)

    place = bisect_right(ladder, allowed, key=lost)
    return ladder[place - 1] if place else StopRule()


def _ladders(curves: Curves) -> Iterator[Ladder]:
    usual = median(curve.steps[-1] for curve in curves)
    floors = sorted({s for curve in curves if curve.good for s in curve.scores if s is not None})
    floors = floors[:: len(floors) // 2000 + 1]
    for start in sorted({max(1, round(usual * quarter / 4)) for quarter in range(4)}):
        yield [StopRule(floor=floor, start=start) for floor in floors]
    for gain in GAINS:
        yield _patience(curves, gain)


def _patience(curves: Curves, gain: float) -> Ladder:
    longest = max(curve.steps[-1] for curve in curves)
    return [StopRule(patience=steps, min_gain=gain) for steps in range(longest, 0, -1)]


def _parts(curves: Curves) -> tuple[Curves, Curves]:
    """The good runs that help to choose the rule's form, and those that set its threshold."""
    good = [curve for group in _groups(curves) for curve in group if curve.good]
    return good[: len(good) // 3], good[len(good) // 3 :]


def _groups(curves: Curves) -> list[list[LabelledCurve]]:
    tasks: dict[object, list[LabelledCurve]] = {}
    for index, curve in enumerate(curves):
        tasks.setdefault(index if curve.task is None else curve.task, []).append(curve)
    return random.Random(0).sample(list(tasks.values()), len(tasks))


def _folds(curves: Curves) -> Iterator[tuple[Curves, Curves]]:
    """Each fold and the rest. Tasks are dealt out so that folds hold like numbers of good runs."""
    groups = sorted(_groups(curves), key=lambda group: sum(curve.good for curve in group))
    for fold in range(FOLDS):
        rest = [c for place, group in enumerate(groups) if place % FOLDS != fold for c in group]
        yield [curve for group in groups[fold::FOLDS] for curve in group], rest


def _cross_validate(
    curves: Curves, max_lost: float, forms: Callable[[Curves], Iterator[Ladder]]
) -> Savings:
    rows = []  # one for each task, since its runs are not independent
    for held, rest in _folds(curves):
        rule = _fit(rest, max_lost, forms)
        for task in _groups(held):
            good = [curve.saved_by(rule) for curve in task if curve.good]
            failed = [curve.saved_by(rule) for curve in task if not curve.good]
            steps = sum(curve.steps[-1] for curve in task)
            lost, stopped = sum(map(bool, good)), sum(map(bool, failed))
            rows.append((len(good), lost, len(failed), stopped, steps, sum(failed)))
    columns = np.array(rows, dtype=float).T
    goods, losses, _, _, lengths, savings = columns
    shares = (ratio(losses, goods, share=True), ratio(savings, lengths, share=True))
    return Savings(*shares, *(int(column.sum()) for column in columns))
