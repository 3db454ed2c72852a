"""How good a set of picks is."""

from collections.abc import Sequence
from statistics import fmean, pstdev

from benchmarks.simulator import Task


def pick_quality(tasks: Sequence[Task], picks: Sequence[int]) -> dict[str, float]:
    """The share that is right, and regret: how far a pick is below that of unlimited calls."""
    picked = list(zip(tasks, picks, strict=True))
    regrets = [max(task.truth) - task.truth[pick] for task, pick in picked]
    return {
        "right": fmean(task.right[pick] for task, pick in picked),
        "regret": fmean(regrets),
        "regret_se": pstdev(regrets) / len(regrets) ** 0.5,
    }
