"""Figures with 95% intervals over tasks, from the jackknife: each task is left out in turn.

The candidates and pairs of one task are not independent, so they always leave together.
"""

import math
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

Floats = NDArray[np.float64]

_Z = 1.959964
_TINY = 1e-9
_EXACT_TASKS, _SAMPLED_TASKS, _FLIPS = 16, 500, 20_000


class Figure(TypedDict):
    value: float
    low: float | None
    high: float | None


def of_sums(statistic: Callable[..., Any], *columns: Floats, share: bool = False) -> Figure | None:
    """A statistic of the sums of some columns, which have a row a task. None if it is undefined.

    A `share` lies in [0, 1].
    """
    with np.errstate(all="ignore"):
        value = statistic(*(column.sum() for column in columns))
        return figure(value, statistic(*(column.sum() - column for column in columns)), share)


def ratio(part: Floats, whole: Floats, share: bool = False) -> Figure | None:
    counted = (whole != 0) | (part != 0)
    return of_sums(np.divide, part[counted], whole[counted], share=share)


def mean(values: Floats, share: bool = False) -> Figure | None:
    return ratio(values, np.ones(len(values)), share)


def figure(value: float, left_out: Floats, share: bool) -> Figure | None:
    """`left_out` holds the value without each task in turn."""
    if not math.isfinite(value):
        return None
    value, tasks = float(value), len(left_out)
    usable = tasks > 1 and np.isfinite(left_out).all()
    error = math.sqrt((tasks - 1) * left_out.var()) if usable else 0.0
    varies = error > _TINY * max(abs(value), _TINY)
    if share:
        # Wilson's interval, for as many coin flips as would be this noisy, keeps its width
        # where a few tasks all agree.
        return _wilson(value, value * (1 - value) / error**2 if varies else tasks)
    if not varies:
        return Figure(value=value, low=None, high=None)
    margin = float(stdtrit(tasks - 1, 0.975)) * error
    return Figure(value=value, low=value - margin, high=value + margin)


def within(found: Figure | None, low: float = -math.inf, high: float = math.inf) -> Figure | None:
    """The figure, with its interval cut to the values that are possible."""
    if found and found["low"] is not None and found["high"] is not None:
        return Figure(
            value=found["value"], low=max(low, found["low"]), high=min(high, found["high"])
        )
    return found


def auroc(scores: Floats, right: NDArray[np.bool_], tasks: NDArray[np.intp]) -> Figure | None:
    """The chance that a right candidate outscores a wrong one from any task, with ties as half."""
    if right.all() or not right.any():
        return None
    levels = np.unique(scores, return_inverse=True)[1]
    tasks = np.unique(tasks, return_inverse=True)[1]
    apart = tasks * (levels.max() + 1) + levels  # orders candidates by task, then by score

    def per_task(values: Any, chosen: NDArray[np.bool_]) -> Floats:
        return np.bincount(tasks[chosen], values, tasks.max() + 1).astype(float)

    rights, wrongs = per_task(None, right), per_task(None, ~right)
    wins = per_task(_below(levels[right], levels[~right]), right)
    losses = per_task(right.sum() - _below(levels[~right], levels[right]), ~right)
    at_home = per_task(_below(apart[right], apart[~right]), right)
    at_home -= rights * (wrongs.cumsum() - wrongs)
    with np.errstate(all="ignore"):
        pairs = (rights.sum() - rights) * (wrongs.sum() - wrongs)
        left_out = (wins.sum() - wins - losses + at_home) / pairs
    return figure(wins.sum() / (rights.sum() * wrongs.sum()), left_out, share=True)


def p_value(differences: Floats) -> float:
    """Two-sided: how often would differences as large as these, with random signs, sum so far?"""
    sizes = differences[np.abs(differences) > _TINY]
    count, observed = len(sizes), abs(sizes.sum())
    if count > _SAMPLED_TASKS:
        return float(2 * ndtr(-observed / np.linalg.norm(sizes)))
    if count <= _EXACT_TASKS:
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(_FLIPS, count), dtype=np.int8)
        flips[0] = 0  # the observed signs count too, so the result is never 0
    return float((np.abs(sizes.sum() - 2 * (flips @ sizes)) >= observed - _TINY).mean())


def _below(values: NDArray[np.intp], others: NDArray[np.intp]) -> Floats:
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / 2


def _wilson(share: float, flips: float) -> Figure:
    share = min(1.0, max(0.0, share))
    pull = _Z**2 / max(flips, _TINY)
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Figure(value=share, low=max(0.0, centre - margin), high=min(1.0, centre + margin))
