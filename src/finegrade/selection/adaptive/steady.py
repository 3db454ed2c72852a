"""A verifier that never contradicts itself needs no statistics.

Once it has seen everyone in both slots on every criterion, the order is exact, however close
the candidates are and whatever form its slot bias takes.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import product, zip_longest
from math import isclose
from statistics import fmean

from finegrade.selection.adaptive.prices import warm_price
from finegrade.selection.adaptive.rounds import against_anyone, claim_all
from finegrade.selection.protocol import Ask
from finegrade.selection.readings import Readings


class ScoreSheet:
    """The scores of each candidate, by slot and criterion, whoever the opponent was."""

    def __init__(self, readings: Readings) -> None:
        self.readings, self.pool = readings, readings.pool
        cells: dict[tuple[int, int, int], list[float]] = defaultdict(list)
        for ask, scores in readings.scores.items():
            for slot, candidate in enumerate(ask.slots):
                cells[candidate, slot, ask.criterion].append(scores[slot])
        self.steady = all(isclose(min(cell), max(cell)) for cell in cells.values())
        self.tested = any(len(cell) > 1 for cell in cells.values())
        self._known = {key: cell[0] for key, cell in cells.items()}

    def calls_to_fill(self) -> int:
        """How many more readings would complete the sheet."""
        return sum(
            max(len(self._blanks(slot, criterion)) for slot in (0, 1))
            for criterion in range(len(self.pool.weights))
        )

    def probe(self) -> Iterator[Ask]:
        """The cheapest reading once more, to see whether the verifier repeats itself."""
        cheapest = min(self.readings.scores, key=lambda ask: warm_price(self.pool, ask.slots))
        return claim_all(self.readings, [cheapest.slots], cheapest.criterion)

    def fill(self, rng: random.Random) -> Iterator[Ask]:
        """Readings that between them put each candidate in the slots it has yet to take."""
        for criterion in range(len(self.pool.weights)):
            firsts, seconds = self._blanks(0, criterion), self._blanks(1, criterion)
            rng.shuffle(seconds)
            for a, b in zip_longest(firsts, seconds):
                paired = a is not None and b is not None and a != b
                if paired and (ask := self.readings.claim((a, b), criterion)):
                    yield ask
                    continue
                for slot, candidate in enumerate((a, b)):
                    if candidate is not None:
                        yield from against_anyone(self.readings, candidate, slot, criterion, rng)

    def totals(self) -> list[float | None]:
        """Each candidate's weighted mean over a complete sheet."""
        cells = list(product((0, 1), range(len(self.pool.weights))))
        weights = [self.pool.weights[criterion] for _, criterion in cells]
        return [
            min(1.0, fmean([self._known[candidate, *cell] for cell in cells], weights))
            for candidate in range(len(self.pool.sizes))
        ]

    def _blanks(self, slot: int, criterion: int) -> list[int]:
        return [c for c in range(len(self.pool.sizes)) if (c, slot, criterion) not in self._known]
