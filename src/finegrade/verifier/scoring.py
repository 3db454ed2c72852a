"""Rewards for one candidate, or for the two of a pair."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from finegrade.errors import InputError
from finegrade.scales import sigmoid
from finegrade.selection.protocol import Ask
from finegrade.verifier.calibration import length_of
from finegrade.verifier.judge import Judge
from finegrade.verifier.results import Comparison, Score


async def score(judge: Judge) -> Score:
    (by_criterion,) = await rewards_by_criterion(judge, [(0,)])
    value = reward(judge, 0, by_criterion)
    return Score(value=value, by_criterion=by_criterion, **judge.evidence())


async def compare(judge: Judge) -> Comparison:
    if (count := len(judge.case.candidates)) != 2:
        raise InputError(f"A comparison takes two candidates, not {count}. Use `select`.")
    alone = all(member.style.tuned for member in judge.members)  # only so is it calibrated
    first, second = await rewards_by_criterion(judge, [(0,), (1,)] if alone else [(0, 1), (1, 0)])
    a, b = reward(judge, 0, first), reward(judge, 1, second)
    return Comparison(
        rewards=(a, b),
        by_criterion={name: (first[name], second[name]) for name in first},
        preference=sigmoid(a - b),
        **judge.evidence(),
    )


async def rewards_by_criterion(
    judge: Judge, orders: Sequence[tuple[int, ...]]
) -> list[dict[str, float]]:
    """Each shown candidate's mean. Every order counts equally, so that slot bias cancels."""
    criteria = judge.setup.rubric.criteria
    asks = [
        Ask(order, criterion, repeat)
        for repeat in range(judge.repeats())
        for criterion in range(len(criteria))
        for order in orders
    ]
    values = defaultdict(list)
    for ask, scores in zip(asks, await judge.ask(asks), strict=True):
        for candidate, value in zip(ask.slots, scores or (), strict=False):
            values[candidate, ask.criterion, ask.slots].append(value)

    def mean(candidate: int, criterion: int) -> float:
        groups = [values[candidate, criterion, order] for order in orders if candidate in order]
        if not all(groups):
            raise judge.failure(f"the criterion {criteria[criterion].name!r}")
        return fmean(map(fmean, groups))

    shown = sorted({candidate for order in orders for candidate in order})
    return [{c.name: mean(candidate, i) for i, c in enumerate(criteria)} for candidate in shown]


def reward(judge: Judge, candidate: int, by_criterion: dict[str, float]) -> float:
    """The weighted mean over criteria or, with a calibration, the chance of being right."""
    if calibration := judge.setup.calibration:
        return calibration.chance(by_criterion, length_of(judge.case.candidates[candidate]))
    return fmean(by_criterion.values(), judge.setup.rubric.weights)
