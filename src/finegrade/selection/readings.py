"""The readings that a strategy has been sent, and what they say of each candidate by itself."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence
from statistics import NormalDist, fmean

from finegrade.selection.protocol import Ask, Outcome, Pool, Scores

Waves = Generator[list[Ask], list[Scores], None]
"""Part of a strategy: it asks for readings, and gives no outcome."""

_FIT_ROUNDS = 50
_QUANTILES = 64
_PATIENCE = 10


class Readings:
    """Every ask made so far for one pool, with its scores if it succeeded."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.asked: set[Ask] = set()
        self.scores: dict[Ask, tuple[float, ...]] = {}
        self._claimed: Counter[tuple[tuple[int, ...], int]] = Counter()
        self._failures_in_a_row = 0

    def claim(self, slots: tuple[int, ...], criterion: int) -> Ask | None:
        """An ask that no earlier claim has made, or None if the verifier has no more to give."""
        repeat = self._claimed[slots, criterion]
        if repeat == self.pool.max_repeats:
            return None
        self._claimed[slots, criterion] += 1
        return Ask(slots, criterion, repeat)

    def take(self, asks: Iterable[Ask]) -> Waves:
        """Yield as one wave the asks that are new, and keep their scores.

        After a long run of failures, from a spent budget or a dead server, nothing is asked.
        """
        if self._failures_in_a_row >= _PATIENCE:
            return
        wave = [ask for ask in dict.fromkeys(asks) if ask not in self.asked]
        if wave:
            self.asked.update(wave)
            for ask, scores in zip(wave, (yield wave), strict=True):
                if scores is None:
                    self._failures_in_a_row += 1
                else:
                    self.scores[ask], self._failures_in_a_row = scores, 0

    def rewards(self) -> list[float | None]:
        """Each candidate's mean score, weighted over the criteria.

        Where a candidate has no reading on a criterion, it stands as far from that criterion's
        level as it does on the others, so missing a harsh criterion gains it nothing.
        """
        means = [{c: fmean(s) for c, s in cells.items()} for cells in self._cells()]
        levels = _criterion_levels(means, len(self.pool.weights))
        weights = {c: self.pool.weights[c] for c in levels}

        def reward(own: dict[int, float]) -> float:
            lead = fmean(own[c] - levels[c] for c in own)
            full = [own.get(c, min(1.0, max(0.0, levels[c] + lead))) for c in weights]
            return fmean(full, list(weights.values()))

        return [reward(own) if own else None for own in means]

    def outcome(self, scores: list[float | None]) -> Outcome:
        """Add rewards and a confidence to the scores that a strategy arrived at."""
        rewards = self.rewards()
        ranked = best_first(scores)
        return Outcome(scores, rewards, self._confidence(rewards, ranked[0]) if ranked else None)

    def _cells(self) -> list[dict[int, list[float]]]:
        cells: list[dict[int, list[float]]] = [defaultdict(list) for _ in self.pool.sizes]
        for ask, scores in self.scores.items():
            for candidate, score in zip(ask.slots, scores, strict=True):
                cells[candidate][ask.criterion].append(score)
        return cells

    def _confidence(self, rewards: list[float | None], winner: int) -> float | None:
        """The chance that the winner's mean score is the highest, by the spread of repeats."""
        cells, weights = self._cells(), self.pool.weights
        squares = [sum(d**2 for s in own.values() for d in _deviations(s)) for own in cells]
        freedom = [sum(len(s) - 1 for s in own.values()) for own in cells]
        if not all(freedom) or any(len(own) < len(weights) for own in cells):
            return None
        pooled = sum(squares) / sum(freedom)
        beliefs = []
        for own, reward, square, count in zip(cells, rewards, squares, freedom, strict=True):
            noise = (square + pooled) / (count + 1) + 1e-12
            variance = sum(weights[c] ** 2 * noise / len(s) for c, s in own.items())
            beliefs.append(NormalDist(reward or 0.0, variance**0.5))
        return _chance_of_highest(beliefs.pop(winner), beliefs)


def best_first(scores: Sequence[float | None]) -> list[int]:
    """The candidates that have a score, from the highest down; the earlier one wins a tie."""
    known = {index: score for index, score in enumerate(scores) if score is not None}
    return sorted(known, key=known.__getitem__, reverse=True)


def _deviations(scores: list[float]) -> list[float]:
    mean = fmean(scores)
    return [score - mean for score in scores]


def _criterion_levels(means: list[dict[int, float]], criteria: int) -> dict[int, float]:
    """Fit mean = candidate's lead + criterion's level, for each criterion that was read."""
    levels = {c: 0.0 for c in range(criteria) if any(c in own for own in means)}
    covered = [own for own in means if own]
    complete = all(len(own) == len(levels) for own in covered)
    for _ in range(1 if complete else _FIT_ROUNDS):
        leads = [fmean(own[c] - levels[c] for c in own) for own in covered]
        rows = list(zip(covered, leads, strict=True))
        levels = {c: fmean(own[c] - lead for own, lead in rows if c in own) for c in levels}
    return levels


def _chance_of_highest(own: NormalDist, rivals: list[NormalDist]) -> float:
    total = 0.0
    for step in range(_QUANTILES):
        value, chance = own.inv_cdf((step + 0.5) / _QUANTILES), 1.0
        for rival in rivals:
            chance *= rival.cdf(value)
        total += chance
    return total / _QUANTILES
