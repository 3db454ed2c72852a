"""How one setting did: its picks, its pairs, its scores and its cost."""

import math
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from finegrade.evaluation.columns import Columns, LabelRange
from finegrade.evaluation.intervals import (
    Figure,
    Floats,
    auroc,
    mean,
    of_sums,
    p_value,
    ratio,
    within,
)
from finegrade.evaluation.trial import UNJUDGED, Attempt, Trial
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
        order = _pairs(labels, [None if place == UNJUDGED else place for place in standing])
        gaps = _pairs(labels, rewards)
        costs = {name: getattr(attempt.cost, name) for name in COSTS}
        self._tasks.add(
            row=row,
            sent=1,
            judged=bool(standing),
            incomplete=UNJUDGED in standing,
            credit=trial.credit(standing) if standing else fmean(labels),
            pairs=order["count"],
            right=order["right"],
            tied=order["tied"],
            gaps=gaps["count"],
            gap=gaps["lead"],
            gap_squared=gaps["square"],
            swaps=len(attempt.slot_leads),
            slot_lead=sum(attempt.slot_leads),
            **{name: math.nan if cost is None else cost for name, cost in costs.items()},
        )

    def credits(self, chance: Floats) -> Floats:
        """What it earned on each task. Where it gave no pick, that is a random pick's worth."""
        credits = chance.copy()
        credits[self._tasks["row"].astype(int)] = self._labels.fractions(self._tasks["credit"])
        return credits

    def result(
        self, chance: Floats, oracle: Floats, baseline: tuple[str, Floats], main: "Performance"
    ) -> Record:
        """`baseline` has the name and credits of the best free pick."""
        tasks, candidates, credits = self._tasks, self._candidates, self.credits(chance)
        pairs, right, tied = tasks["pairs"], tasks["right"], tasks["tied"]
        shares = {"right": right, "tied": tied, "wrong": pairs - right - tied}
        shares["accuracy"] = right + tied / 2
        is_right = self._labels.fractions(candidates["label"]) > 0.5
        picks: Record = {
            "selected": mean(credits, share=True),
            "gap_closed": within(ratio(credits - chance, oracle - chance), high=1),
            "against_baseline": _test(baseline[0], credits - baseline[1], np.ones(len(chance))),
        }
        if main is not self and main.judged:
            picks |= self._against(main, chance)
        return {
            "name": self.name,
            "judged": self.judged,
            "failed": tasks.rows - self.judged,
            "incomplete": int(tasks["incomplete"].sum()),
            "coverage": mean(tasks["judged"], share=True),
            **(picks if self.judged else dict.fromkeys(picks)),
            "pairs": int(pairs.sum()),
            "pairwise": {name: ratio(part, pairs, share=True) for name, part in shares.items()},
            "auroc": auroc(candidates["reward"], is_right, candidates["row"].astype(np.intp)),
            "signal_to_noise": self._signal_to_noise(),
            "slot_bias": within(ratio(tasks["slot_lead"], tasks["swaps"]), -1, 1),
            "cost": self._cost(credits),
        }

    @property
    def judged(self) -> int:
        return int(self._tasks["judged"].sum())

    def _against(self, main: "Performance", chance: Floats) -> Record:
        """Pairs are compared on the tasks where both settings ordered as many of them."""
        rows = len(chance)
        pairs = self._by_row("pairs", rows)
        both = pairs == main._by_row("pairs", rows)
        own, theirs = (p._by_row("right", rows) + p._by_row("tied", rows) / 2 for p in (self, main))
        gains = self.credits(chance) - main.credits(chance)
        return {
            "against_verifier": _test(main.name, gains, np.ones(rows)),
            "pairs_against_verifier": _test(main.name, (own - theirs)[both], pairs[both]),
        }

    def _by_row(self, name: str, rows: int) -> Floats:
        """A column for all tasks, with 0 for those that were not sent."""
        return np.bincount(self._tasks["row"].astype(int), self._tasks[name], rows).astype(float)

    def _signal_to_noise(self) -> Figure | None:
        def statistic(count: Any, total: Any, squares: Any) -> Any:
            variance = (squares - total**2 / count) / (count - 1)
            return total / count / np.sqrt(np.where(variance > 1e-14, variance, np.nan))

        counted = self._tasks["gaps"] > 0
        return of_sums(
            statistic, *(self._tasks[n][counted] for n in ("gaps", "gap", "gap_squared"))
        )

    def _cost(self, credits: Floats) -> Record:
        """In use no label tells which tasks to skip, so those are charged as the others were."""
        sent, everyone = self._by_row("sent", len(credits)), np.ones(len(credits))

        def per_solved_task(name: str) -> Figure | None:
            if not self.judged:  # every credit is then a random pick's
                return None
            costs = self._by_row(name, len(credits))
            return of_sums(lambda c, s, n, won: c / s * n / won, costs, sent, everyone, credits)

        return {
            "per_task": {name: within(mean(self._tasks[name]), low=0) for name in COSTS},
            "per_solved_task": {name: within(per_solved_task(name), low=0) for name in COSTS},
            "extrapolated": self._tasks.rows < len(credits),
        }


def _pairs(labels: list[float], scores: Sequence[float | None]) -> dict[str, float]:
    """Sums over the pairs whose labels differ, of how far the better candidate is ahead."""
    levels = defaultdict(list)
    for label, score in zip(labels, scores, strict=False):
        if score is not None:
            levels[label].append(score)
    sums = dict.fromkeys(("count", "right", "tied", "lead", "square"), 0.0)
    worse: list[float] = []
    total = squares = 0.0
    for label in sorted(levels):
        for score in levels[label]:
            below = bisect_left(worse, score)
            sums["count"] += len(worse)
            sums["right"] += below
            sums["tied"] += bisect_right(worse, score) - below
            sums["lead"] += len(worse) * score - total
            sums["square"] += len(worse) * score**2 - 2 * score * total + squares
        for score in levels[label]:
            insort(worse, score)
            total, squares = total + score, squares + score**2
    return sums


def _test(name: str, differences: Floats, among: Floats) -> Record:
    difference = within(ratio(differences, among), -1, 1)
    return {"name": name, "difference": difference, "p_value": p_value(differences)}
