"""Comparisons of two candidates, scored as in the paper by mean preference."""

from collections.abc import Sequence
from statistics import fmean

from finegrade.scales import sigmoid
from finegrade.selection.protocol import Ask
from finegrade.selection.readings import Readings, Waves

Pair = tuple[int, int]


class Tournament:
    """Each comparison is `turns` readings on every criterion; every other turn swaps the slots."""

    def __init__(self, readings: Readings, turns: int) -> None:
        self.readings, self.pool = readings, readings.pool
        limit = self.pool.max_repeats
        # Where distinct readings are few, the two orders share their repeat numbers.
        self.repeats = (
            list(range(turns)) if limit is None else [t // 2 for t in range(min(turns, 2 * limit))]
        )
        self.preferences: list[list[float]] = [[] for _ in self.pool.sizes]

    def play(self, pairs: Sequence[Pair]) -> Waves:
        """Compare the pairs in one wave, ordered so that a cut wave still covers them all."""
        yield from self.readings.take(
            self._ask(pair, criterion, turn)
            for turn in range(len(self.repeats))
            for criterion in range(len(self.pool.weights))
            for pair in pairs
        )
        for a, b in pairs:
            if (lead := self._lead((a, b))) is not None:
                self.preferences[a].append(sigmoid(lead))
                self.preferences[b].append(sigmoid(-lead))

    def standings(self) -> list[float | None]:
        """Each candidate's mean chance of beating those it met."""
        return [fmean(own) if own else None for own in self.preferences]

    def _ask(self, pair: Pair, criterion: int, turn: int) -> Ask:
        return Ask(pair[::-1] if turn % 2 else pair, criterion, self.repeats[turn])

    def _lead(self, pair: Pair) -> float | None:
        """How far the first is ahead. A failed reading is left out for both alike."""
        leads, weights = [], []
        for criterion, weight in enumerate(self.pool.weights):
            by_order: tuple[list[float], list[float]] = ([], [])
            for turn in range(len(self.repeats)):
                if scores := self.readings.scores.get(self._ask(pair, criterion, turn)):
                    by_order[turn % 2].append(scores[turn % 2] - scores[1 - turn % 2])
            if any(by_order):
                leads.append(fmean(fmean(order) for order in by_order if order))
                weights.append(weight)
        return fmean(leads, weights) if leads else None
