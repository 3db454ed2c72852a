"""Choose the readings that remove the most expected loss for their price."""

from collections.abc import Iterator
from itertools import permutations
from statistics import fmean

import numpy as np

from finegrade.selection.adaptive.belief import Belief, Floats, Sightings
from finegrade.selection.adaptive.prices import Prefixes, warm_price
from finegrade.selection.protocol import Ask
from finegrade.selection.readings import Readings

_DRAWS = 1024
_LEVEL = 0.3  # strengths this many noise deviations apart count as level
_CONTENDERS = 10  # for a win, only pairs among those with most at stake are on offer
_OPENING_SHARE = 2 / 3  # what the first reading of a pair bears; later ones gain by the rest


def winner_stakes(belief: Belief, rng: np.random.Generator) -> Floats:
    """The matrix S for which a pick's expected loss is about trace(S @ remaining doubt).

    Doubt between two candidates costs as much as they are likely to be level at the top.
    """
    draws = belief.draws(rng, _DRAWS)
    softness = _LEVEL * np.sqrt(belief.variances["noise"])
    odds = np.exp((draws - draws.max(axis=1, keepdims=True)) / softness)
    shares = odds / odds.sum(axis=1, keepdims=True)
    return _laplacian(shares.T @ shares / (2 * softness * _DRAWS))


def ranking_stakes(belief: Belief) -> Floats:
    """The same for a whole ranking: any two that may be level count, wherever they stand."""
    own = np.diag(belief.doubt)
    variance = own[:, None] + own - 2 * belief.doubt + belief.variances["noise"]
    gaps = belief.mean[:, None] - belief.mean
    return _laplacian(np.exp(-(gaps**2) / (2 * variance)) / np.sqrt(8 * np.pi * variance))


def worthwhile(
    readings: Readings, belief: Belief, stakes: Floats, worth: float, everyone: bool
) -> Iterator[Ask]:
    """Yield the best next reading, given those before it, while one is worth its price.

    A reading on a cached pair of average length must remove `worth` of loss; dearer ones more.
    """
    pool = readings.pool
    by_stake = belief.field[np.argsort(-np.diag(stakes), kind="stable")].tolist()
    pairs = list(permutations(by_stake if everyone else by_stake[:_CONTENDERS], 2))
    criteria = len(pool.weights)
    options = [Ask(pair, criterion) for pair in pairs for criterion in range(criteria)]
    prefixes = Prefixes(pool, readings.scores)
    warm = np.repeat([warm_price(pool, pair) for pair in pairs], criteria)
    opening = np.repeat([prefixes.opening_price(pair) for pair in pairs], criteria)
    opening *= _OPENING_SHARE
    worth /= fmean(warm)
    forecast = _Forecast(belief, options, first_call=len(readings.scores))
    while True:
        values = forecast.gains(stakes) / (warm + opening)
        best = int(values.argmax())
        if values[best] < worth:
            return
        if ask := readings.claim(options[best].slots, options[best].criterion):
            yield ask
            forecast.assume(best)
            opening[best - ask.criterion :][:criteria] = 0
        else:
            warm[best] = np.inf


class _Forecast:
    """How the doubt would shrink with each option. That does not depend on the scores read."""

    def __init__(self, belief: Belief, options: list[Ask], first_call: int) -> None:
        self.belief, self.options = belief, options
        self.rows = Sightings.of(options, first_call)
        self.explained = belief.whitener @ belief.covariance(belief.seen, self.rows)
        self.link = belief.link(self.rows) - self.explained.T @ belief.explained
        alone = belief.covariance(self.rows[:2], self.rows[:2])
        self.variance = alone[0, 0] - (self.explained**2).sum(axis=0)
        self.mutual = alone[0, 1] - (self.explained[:, ::2] * self.explained[:, 1::2]).sum(axis=0)

    def gains(self, stakes: Floats) -> Floats:
        """The loss that each option's two scores would remove."""
        weighted = self.link @ stakes
        own = (weighted * self.link).sum(axis=1)
        cross = (weighted[::2] * self.link[1::2]).sum(axis=1)
        a, b = self.variance[::2], self.variance[1::2]
        gains: Floats = b * own[::2] + a * own[1::2] - 2 * self.mutual * cross
        gains /= a * b - self.mutual**2
        return gains

    def assume(self, option: int) -> None:
        """Condition on a call of this option, which stays on offer as a further call."""
        rows = slice(2 * option, 2 * option + 2)
        a, b = self.variance[rows]
        root = np.linalg.cholesky([[a, self.mutual[option]], [self.mutual[option], b]])
        whitener = np.linalg.inv(root)
        made = Sightings.of([self.options[option]], first_call=-1)
        shared = self.belief.covariance(made, self.rows)
        explained = whitener @ (shared - self.explained[:, rows].T @ self.explained)
        self.link -= explained.T @ (whitener @ self.link[rows])
        self.variance -= (explained**2).sum(axis=0)
        self.mutual -= (explained[:, ::2] * explained[:, 1::2]).sum(axis=0)
        self.explained = np.vstack([self.explained, explained])


def _laplacian(ties: Floats) -> Floats:
    laplacian: Floats = np.diag(ties.sum(axis=1)) - ties
    return laplacian
