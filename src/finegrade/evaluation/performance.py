"""How one setting did: its picks, its pairs, its scores and its cost."""

import math
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from finegrade.evaluation.columns import Columns, LabelRange
from finegrade.evaluation.intervals import Figure, Floats, auroc, mean, of_sums, p_value, ratio
from finegrade.evaluation.trial import Attempt, Trial
from finegrade.verifier.record import Record

COSTS = ("calls", "input_tokens", "uncached_input_tokens", "output_tokens", "dollars")


class Performance:
    """Takes each task that was sent to the verifier."""

    def __init__(self, name: str, labels: LabelRange) -> None:
        self.name, self._labels = name, labels
        self._tasks, self._candidates = Columns(), Columns()

    def add(self, row: int, trial: Trial, attempt: Attempt) -> None:
        """`row` is the task's place among all that have labels."""
        labels, rewards = trial.known(trial.labels), trial.known(attempt.rewards)
        standing = trial.standing(attempt.scores) if attempt.scores else []
        for label, reward in zip(labels, rewards, strict=False):
            if reward is not None:
                self._candidates.add(row=row, label=label, reward=reward)
        leads = _leads(labels, [None if s == -1 else s for s in standing])
        gaps = _leads(labels, rewards)
        costs = {name: getattr(attempt.cost, name) for name in COSTS}
        self._tasks.add(
            row=row,
            judged=bool(standing),
            credit=trial.credit(standing) if standing else fmean(labels),
            right=sum(lead > 0 for lead in leads),
            tied=leads.count(0),
            wrong=sum(lead < 0 for lead in leads),
            gaps=len(gaps),
            gap=sum(gaps),
            gap_squared=sum(gap**2 for gap in gaps),
            swaps=len(attempt.slot_leads),
            slot_lead=sum(attempt.slot_leads),
            **{name: math.nan if cost is None else cost for name, cost in costs.items()},
        )

    def credits(self, chance: Floats) -> Floats:
        """What it earned on each task. Where it gave no pick, that is a random pick's worth."""
        credits = chance.copy()
        credits[self._tasks["row"].astype(int)] = self._labels.fractions(self._tasks["credit"])
        return credits

    def result(self, chance: Floats, oracle: Floats, rivals: dict[str, Any]) -> Record:
        """`rivals` maps each key of the result to the name and credits of what to test against."""
        tasks, candidates, credits = self._tasks, self._candidates, self.credits(chance)
        judged = int(tasks["judged"].sum())
        picked = judged > 0
        right, tied, wrong = tasks["right"], tasks["tied"], tasks["wrong"]
        pairs = right + tied + wrong
        shares = {"right": right, "tied": tied, "wrong": wrong, "accuracy": right + tied / 2}
        is_right = self._labels.fractions(candidates["label"]) > 0.5
        return {
            "name": self.name,
            "judged": judged,
            "failed": tasks.rows - judged,
            "coverage": mean(tasks["judged"], share=True),
            "selected": mean(credits, share=True) if picked else None,
            "gap_closed": ratio(credits - chance, oracle - chance) if picked else None,
            **{key: _test(credits, *rival) if picked else None for key, rival in rivals.items()},
            "pairs": int(pairs.sum()),
            "pairwise": {name: ratio(part, pairs, share=True) for name, part in shares.items()},
            "auroc": auroc(candidates["reward"], is_right, candidates["row"].astype(np.intp)),
            "signal_to_noise": self._signal_to_noise(),
            "slot_bias": ratio(tasks["slot_lead"], tasks["swaps"]),
            "cost": self._cost(credits),
        }

    def _signal_to_noise(self) -> Figure | None:
        def statistic(count: Any, total: Any, squares: Any) -> Any:
            variance = (squares - total**2 / count) / (count - 1)
            return total / count / np.sqrt(np.where(variance > 1e-15, variance, np.nan))

        counted = self._tasks["gaps"] > 0
        return of_sums(
            statistic, *(self._tasks[n][counted] for n in ("gaps", "gap", "gap_squared"))
        )

    def _cost(self, credits: Floats) -> Record:
        """In use no label tells which tasks to skip, so those are charged as the others were."""
        rows, everyone = self._tasks["row"].astype(int), np.ones(len(credits))
        sent = np.bincount(rows, minlength=len(credits)).astype(float)

        def per_solved_task(name: str) -> Figure | None:
            costs = np.bincount(rows, self._tasks[name], len(credits)).astype(float)
            return of_sums(lambda c, s, n, won: c / s * n / won, costs, sent, everyone, credits)

        return {
            "per_task": {name: _not_below_zero(mean(self._tasks[name])) for name in COSTS},
            "per_solved_task": {name: _not_below_zero(per_solved_task(name)) for name in COSTS},
            "extrapolated": len(rows) < len(credits),
        }


def _leads(labels: list[float], scores: list[float | None]) -> list[float]:
    """How far the better candidate is ahead, in each pair whose labels differ."""
    known = [pair for pair in zip(labels, scores, strict=False) if pair[1] is not None]
    ordered: list[Any] = sorted(known, reverse=True)
    return [a - b for (high, a), (low, b) in combinations(ordered, 2) if high > low]


def _test(credits: Floats, name: str, theirs: Floats) -> Record:
    differences = credits - theirs
    return {"name": name, "difference": mean(differences), "p_value": p_value(differences)}


def _not_below_zero(cost: Figure | None) -> Figure | None:
    if cost and cost["low"] is not None:
        cost["low"] = max(0.0, cost["low"])
    return cost
