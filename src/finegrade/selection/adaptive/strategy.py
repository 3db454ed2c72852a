"""The adaptive strategy's waves."""

import random
from itertools import chain, islice

import numpy as np

from finegrade.selection.adaptive.belief import Belief, squash
from finegrade.selection.adaptive.planner import ranking_stakes, winner_stakes, worthwhile
from finegrade.selection.adaptive.rounds import missed, opening_round
from finegrade.selection.protocol import Outcome, Pool, Strategy
from finegrade.selection.readings import Readings

_SHARES = (0.4, 0.55, 1.0)
_WORTH = 0.001


def most_calls(pool: Pool, effort: float = 1.0, rank: bool = False) -> int:
    """The most readings that `adaptive` asks for."""
    count, criteria = len(pool.sizes), len(pool.weights)
    each = 2.5 * count if rank else 1.75 * count + 0.75
    calls = max(int(effort * each * criteria), (count + 1) // 2 * criteria)
    return calls if pool.max_calls is None else min(calls, pool.max_calls)


def adaptive(pool: Pool, effort: float = 1.0, rank: bool = False) -> Strategy:
    """Read everyone once, then spend three more waves where the answer is in doubt."""
    readings, field = Readings(pool), list(range(len(pool.sizes)))
    rng, generator = random.Random(pool.seed), np.random.default_rng(abs(pool.seed))
    limit = most_calls(pool, effort, rank)
    yield from readings.take(islice(opening_round(readings, rng), limit))
    if not readings.scores:
        return Outcome(readings.rewards(), readings.rewards(), None)
    belief = Belief(readings, field)
    for share in _SHARES:
        stakes = ranking_stakes(belief) if rank else winner_stakes(belief, generator)
        worth = _WORTH / effort**2 / len(pool.weights)
        asks = chain(missed(readings, rng), worthwhile(readings, belief, stakes, worth, rank))
        before = len(readings.asked)
        yield from readings.take(islice(asks, round(share * (limit - before))))
        if before == len(readings.asked):
            break
        belief = Belief(readings, field)
    rewards = readings.rewards()
    scores = [None if r is None else float(s) for r, s in zip(rewards, squash(belief.mean))]
    confidence = (belief.draws(generator, 4096).argmax(axis=1) == belief.mean.argmax()).mean()
    return Outcome(scores, rewards, float(confidence))
