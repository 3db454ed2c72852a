"""What the readings say of a few candidates' strengths: a Gaussian random-effects model.

A score is the candidate's strength on the criterion, plus effects of its slot, its opponent and
the call, plus noise. How large each effect is gets estimated from the pool's own readings.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from finegrade.selection.protocol import Ask
from finegrade.selection.readings import Readings

Floats = NDArray[np.float64]


class Effect(NamedTuple):
    """Scores that agree on all of `shared_by` share this effect."""

    shared_by: tuple[str, ...]
    variance: float  # expected before any reading
    firmness: float  # how many observations that expectation counts for


_EFFECTS = {  # in stretched scores; "pool" is the level of them all
    "pool": Effect((), 4.0, 1e6),
    "criterion": Effect(("criterion",), 0.1, 4),
    "slot": Effect(("slot",), 0.02, 4),
    "strength": Effect(("candidate",), 0.4, 4),
    "aptitude": Effect(("candidate", "criterion"), 0.12, 8),
    "opponent": Effect(("candidate", "opponent"), 0.04, 8),
    "call": Effect(("call",), 0.06, 4),
    "noise": Effect(("call", "slot"), 0.16, 4),
}
_MARGIN = 0.05
_FIT_ROUNDS = 4
_TAILS = 3  # degrees of freedom
_DRAWS = 4096
_COLUMNS = ("candidate", "opponent", "slot", "criterion", "call")


class Sightings:
    """A table with a row for each score of some asks: two rows an ask, slot A first."""

    def __init__(self, columns: dict[str, NDArray[np.int64]]) -> None:
        self.columns = columns

    @classmethod
    def of(cls, asks: Sequence[Ask], first_call: int = 0) -> "Sightings":
        """Tabulate pairwise asks, numbering their calls from `first_call`."""
        rows = [
            (ask.slots[slot], ask.slots[1 - slot], slot, ask.criterion, call)
            for call, ask in enumerate(asks, first_call)
            for slot in (0, 1)
        ]
        table = np.array(rows, dtype=np.int64).reshape(-1, len(_COLUMNS))
        return cls(dict(zip(_COLUMNS, table.T, strict=True)))

    def __len__(self) -> int:
        return len(self.columns["call"])

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Sightings":
        return Sightings({name: column[rows] for name, column in self.columns.items()})

    def overlaps(self, other: "Sightings") -> dict[str, NDArray[np.bool_]]:
        """For each effect, which of these rows share it with which of the other's."""
        same = {name: mine[:, None] == other.columns[name] for name, mine in self.columns.items()}
        everywhere = np.ones((len(self), len(other)), dtype=np.bool_)
        return {
            name: reduce(np.logical_and, (same[key] for key in effect.shared_by), everywhere)
            for name, effect in _EFFECTS.items()
        }


class Belief:
    """The joint posterior of the strengths of `field`, each averaged over the criteria."""

    def __init__(self, readings: Readings, field: Sequence[int]) -> None:
        self.field = np.array(field)
        self.weights = np.array(readings.pool.weights)
        everything = Sightings.of(list(readings.scores))
        kept = np.isin(everything.columns["candidate"], self.field)
        self.seen = everything[kept]
        values = stretch(np.array(list(readings.scores.values())).ravel()[kept])
        self.variances = _fit_variances(self.seen, values)
        self.whitener = np.linalg.inv(np.linalg.cholesky(self.covariance(self.seen, self.seen)))
        self.explained = self.whitener @ self.link(self.seen)
        self.mean: Floats = self.explained.T @ (self.whitener @ values)
        v, spread = self.variances, self.weights @ self.weights
        prior = np.eye(len(field)) * (v["strength"] + v["aptitude"] * spread)
        prior += v["pool"] + v["criterion"] * spread + v["slot"] / 2
        self.doubt: Floats = prior - self.explained.T @ self.explained

    def covariance(self, rows: Sightings, columns: Sightings) -> Floats:
        """The prior covariance of two sets of scores."""
        return _combine(self.variances, rows.overlaps(columns))

    def link(self, rows: Sightings) -> Floats:
        """The prior covariance of some scores with the field's strengths."""
        v, weight = self.variances, self.weights[rows.columns["criterion"], None]
        own = rows.columns["candidate"][:, None] == self.field
        common = v["pool"] + v["criterion"] * weight + v["slot"] / 2
        link: Floats = common + own * (v["strength"] + v["aptitude"] * weight)
        return link

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Strengths that the field might really have, one row a draw."""
        root = np.linalg.cholesky(self.doubt + 1e-9 * np.eye(len(self.field)))
        return self.mean + rng.standard_normal((count, len(self.field))) @ root.T

    def chance_of_best(self, candidate: int, rng: np.random.Generator) -> float:
        """How often the candidate is the strongest of the field.

        The doubt is given Student's tails: a real verifier's rare lapses seldom show in a few
        readings, and they decide between candidates that otherwise score near the top.
        """
        widths = np.sqrt((_TAILS - 1) / rng.chisquare(_TAILS, (_DRAWS, 1)))
        strengths = self.mean + (self.draws(rng, _DRAWS) - self.mean) * widths
        return float((self.field[strengths.argmax(axis=1)] == candidate).mean())


def stretch(scores: Floats) -> Floats:
    """A logit that stops short of its poles: noise gets even, and an outlier stays bounded."""
    logits: Floats = np.log((scores + _MARGIN) / (1 - scores + _MARGIN))
    return logits


def squash(strengths: Floats) -> Floats:
    """Strengths as scores in (0, 1), in the same order."""
    scores: Floats = 1 / (1 + np.exp(-strengths))
    return scores


def _combine(variances: dict[str, float], overlaps: dict[str, NDArray[np.bool_]]) -> Floats:
    return np.asarray(sum(variances[name] * shared for name, shared in overlaps.items()))


def _fit_variances(seen: Sightings, values: Floats) -> dict[str, float]:
    """MacKay's fixed-point updates of the marginal likelihood, drawn towards the priors."""
    overlaps = seen.overlaps(seen)
    variances = {name: effect.variance for name, effect in _EFFECTS.items()}
    for _ in range(_FIT_ROUNDS):
        precision = np.linalg.inv(_combine(variances, overlaps))
        pull = precision @ values
        for name, (_, expected, firmness) in _EFFECTS.items():
            squares = variances[name] ** 2 * (pull @ overlaps[name] @ pull)
            freedom = variances[name] * np.vdot(precision, overlaps[name])
            variances[name] = float((squares + firmness * expected) / (freedom + firmness))
    return variances
