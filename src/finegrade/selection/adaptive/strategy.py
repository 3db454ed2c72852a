"""The adaptive strategy's waves."""

import math
import random
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from finegrade.selection.adaptive.belief import Belief, squash
from finegrade.selection.adaptive.planner import ranking_stakes, winner_stakes, worthwhile
from finegrade.selection.adaptive.rounds import one_round, second_chances, standings
from finegrade.selection.adaptive.steady import ScoreSheet
from finegrade.selection.protocol import Ask, Outcome, Pool, Strategy
from finegrade.selection.readings import Readings, Waves, best_first

_SHARES = (0.4, 0.55, 1.0)  # of the calls still left, for each planned wave
_WORTH = 0.004  # the expected loss, in logits, that one reading of each criterion must remove
_FIELD = 20  # the joint model's cost is cubic, so it follows only this many candidates,
_PLANNED = 300  # and plans at most this many readings a wave
_FILL_ATTEMPTS = 5


def most_calls(pool: Pool, effort: float = 1.0, rank: bool = False) -> int:
    """The most readings that `adaptive` asks for when none fails."""
    count = len(pool.sizes)
    each = 2.5 * count if rank else 1.6 * count + 0.7
    calls = max(round(effort * each * len(pool.weights)), _round_size(pool))
    return calls if pool.max_calls is None else min(calls, pool.max_calls)


def adaptive(pool: Pool, effort: float = 1.0, rank: bool = False) -> Strategy:
    """Read everyone once, then spend up to three waves where the answer is still in doubt.

    `effort` scales the most calls allowed, and lowers the gain that a call must promise.
    `rank` aims at the whole order instead of the winner.
    """
    race = _Race(pool, effort, rank)
    yield from race.read(one_round(race.readings, race.field, race.rng))
    if len(race.field) > _FIELD:
        yield from race.read_all_again() if rank else race.narrow()
    if len(race.field) <= _FIELD:
        yield from race.settle_doubts()
    yield from race.fill_sheet()
    return race.outcome()


def _round_size(pool: Pool) -> int:
    return (len(pool.sizes) + 1) // 2 * len(pool.weights)


class _Race:
    """One run of the strategy: its readings, the calls left and the candidates still followed."""

    def __init__(self, pool: Pool, effort: float, rank: bool) -> None:
        self.pool, self.rank = pool, rank
        self.readings = Readings(pool)
        self.field = list(range(len(pool.sizes)))
        self.limit = most_calls(pool, effort, rank)
        # Next to the screening of a large pool, a closer look at its best costs little.
        self.worth = _WORTH / len(pool.weights) / effort / effort / max(1, len(pool.sizes) / _FIELD)
        self.rng = random.Random(pool.seed)
        self.generator = np.random.default_rng(self.rng.getrandbits(64))

    @property
    def room(self) -> int:
        return self.limit - len(self.readings.asked)

    def read(self, asks: Iterable[Ask], most: int | None = None) -> Waves:
        return self.readings.take(islice(asks, max(0, self.room if most is None else most)))

    def read_all_again(self) -> Waves:
        """Spread the remaining calls evenly, in whole rounds."""
        rounds = (self.room - self._reserve()) // _round_size(self.pool)
        yield from self.read(self._rounds(rounds))

    def narrow(self) -> Waves:
        """Read the best quarter twice more, then follow only the best of those."""
        self.field = best_first(standings(self.readings))[: max(_FIELD, len(self.field) // 4)]
        yield from self.read(self._rounds(2 if len(self.field) > _FIELD else 0), self.room // 2)
        self.field = best_first(standings(self.readings))[:_FIELD]

    def settle_doubts(self) -> Waves:
        """Plan each wave on all that the earlier ones have shown."""
        for wave, share in enumerate(_SHARES):
            asks, asked = second_chances(self.readings, self.rng), len(self.readings.asked)
            if self.readings.scores:
                belief = Belief(self.readings, self.field)
                stakes = (
                    ranking_stakes(belief) if self.rank else winner_stakes(belief, self.generator)
                )
                asks = chain(asks, worthwhile(self.readings, belief, stakes, self.worth, self.rank))
            room = self.room - (self._reserve() if wave else 0)
            yield from self.read(asks, min(math.ceil(share * room), _PLANNED))
            if asked == len(self.readings.asked):
                return

    def fill_sheet(self) -> Waves:
        """While the verifier has not contradicted itself, read what would make the order exact."""
        sheet = ScoreSheet(self.readings)
        spare = self.limit - len(self.readings.scores) - sheet.calls_to_fill()
        if spare < 0:
            return
        if spare and self.readings.scores and not sheet.tested:
            yield from self.read(sheet.probe())
        for attempt in range(_FILL_ATTEMPTS):
            sheet = ScoreSheet(self.readings)
            if not sheet.steady:
                return
            asks: Iterable[Ask] = chain.from_iterable(
                sheet.fill(self.rng) for _ in range(2**attempt)
            )
            if self.pool.max_calls is not None:
                asks = islice(asks, self.pool.max_calls - len(self.readings.asked))
            yield from self.readings.take(asks)

    def outcome(self) -> Outcome:
        sheet = ScoreSheet(self.readings)
        if sheet.steady and not sheet.calls_to_fill():
            return self.readings.outcome(sheet.totals())
        scores = standings(self.readings)
        if len(self.field) > _FIELD or not self.readings.scores:
            return self.readings.outcome(scores)
        belief = Belief(self.readings, self.field)
        followed = dict(zip(self.field, squash(belief.mean).tolist(), strict=True))
        floor = min(followed.values())
        scores = [s if s is None else followed.get(c, s * floor) for c, s in enumerate(scores)]
        confidence = belief.chance_of_best(best_first(scores)[0], self.generator)
        return Outcome(scores, self.readings.rewards(), confidence)

    def _rounds(self, count: int) -> Iterable[Ask]:
        rounds = [one_round(self.readings, self.field, self.rng) for _ in range(count)]
        return chain(second_chances(self.readings, self.rng), *rounds)

    def _reserve(self) -> int:
        """The calls to hold back for `fill_sheet`."""
        sheet = ScoreSheet(self.readings)
        return sheet.calls_to_fill() if sheet.steady else 0
