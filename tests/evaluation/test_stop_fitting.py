import random
from statistics import fmean

import pytest

from finegrade import InputError, StopRule
from finegrade.evaluation.stopping import LabelledCurve, _folds, fit_stop_rule


def runs(count, seed, gap=0.4):
    """Good runs climb by `gap` more than failed ones, under noise."""
    noise = random.Random(seed)
    return [
        LabelledCurve(
            range(1, 13),
            [0.1 + 0.3 * noise.random() + good * gap * step / 12 for step in range(12)],
            good,
        )
        for good in [True, False] * (count // 2)
    ]


def lost(rule, curves):
    return fmean(curve.saved_by(rule) > 0 for curve in curves if curve.good)


def test_a_telling_curve_saves_steps_and_beats_a_step_limit():
    fit = fit_stop_rule(runs(200, 0), 0.1)
    assert (fit.held_out.good_runs, fit.held_out.failed_runs) == (100, 100)
    assert fit.held_out.failed_runs_stopped > 80
    assert fit.held_out.steps_saved > 0.15 * fit.held_out.steps
    assert fit.held_out.share_lost["low"] < 0.1
    assert fit.step_limit.steps_saved == 0


@pytest.mark.parametrize("gap", [0.0, 0.4])
def test_the_limit_holds_on_new_runs_on_average(gap):
    fresh = runs(600, -1, gap)
    shares = [lost(fit_stop_rule(runs(50, seed, gap), 0.2).rule, fresh) for seed in range(2, 32)]
    assert 0.05 < fmean(shares) <= 0.2


@pytest.mark.parametrize(("max_lost", "good"), [(0.05, 37), (0.1, 18)])
def test_the_documented_number_of_good_runs_is_enough(max_lost, good):
    assert fit_stop_rule(runs(2 * good, 0), max_lost).held_out.steps_saved > 0


def test_a_flat_curve_gives_a_rule_that_never_stops():
    flat = [LabelledCurve([1, 2, 3], [0.5] * 3, good) for good in [True, False] * 40]
    assert fit_stop_rule(flat).rule == StopRule()


def test_runs_of_one_task_stay_in_one_fold():
    curves = [LabelledCurve([1], [0.5], n % 2 == 0, f"task {n // 5}") for n in range(100)]
    folds = list(_folds(curves))
    assert sum(len(held) for held, _ in folds) == 100
    for held, rest in folds:
        assert not {curve.task for curve in held} & {curve.task for curve in rest}


@pytest.mark.parametrize(
    ("curves", "max_lost", "message"),
    [
        (runs(20, 0), 0.05, "about 37 .* There are 10"),
        (runs(200, 0)[::2], 0.05, "failed runs too"),
        (runs(200, 0), 5, "within 0 and 1"),
        ([], 0.05, "runs with a verdict"),
    ],
)
def test_runs_that_cannot_support_the_limit_are_refused(curves, max_lost, message):
    with pytest.raises(InputError, match=message):
        fit_stop_rule(curves, max_lost)
