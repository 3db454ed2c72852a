"""How progress becomes a bonus on a step's reward."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np

from finegrade.errors import InputError
from finegrade.media.spacing import evenly_spaced

FORMS = ("potential", "additive")
T = TypeVar("T")


@dataclass(frozen=True)
class Shaping:
    form: str
    weight: float
    gamma: float

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise InputError(f"`form` must be one of {FORMS}, not {self.form!r}.")
        if not (isinstance(self.weight, int | float) and 0 <= self.weight < math.inf):
            raise InputError(f"`weight` must be a number, 0 or more, not {self.weight!r}.")
        if not (isinstance(self.gamma, int | float) and 0 < self.gamma <= 1):
            raise InputError(f"`gamma` must be above 0 and at most 1, not {self.gamma!r}.")

    def reads_end(self, terminated: bool) -> bool:
        """Whether the bonus depends on the progress of an episode's last state."""
        return self.form == "additive" or not terminated

    def bonus(self, before: float | None, after: float | None, terminated: bool) -> float:
        """Progress that is not known yet earns nothing."""
        if self.form == "additive":
            return 0.0 if after is None else self.weight * after
        if before is None or after is None:
            return 0.0
        # A terminal state's potential must be 0, or ending a nearly done episode would pay.
        # A truncated one keeps its own, since the learner bootstraps from it.
        return self.weight * (self.gamma * (0.0 if terminated else after) - before)

    def bonuses(self, progress: dict[int, float], steps: int, terminated: bool) -> list[float]:
        """One for each step of an episode, from the progress at some of them."""
        if not progress:
            return [0.0] * steps
        curve = np.interp(range(steps + 1), list(progress), list(progress.values())).tolist()
        return [
            self.bonus(before, after, terminated and step == steps)
            for step, (before, after) in enumerate(pairwise(curve), 1)
        ]


class Checkpoints(Generic[T]):
    """Evenly spaced states of an episode whose length is not known, in bounded memory."""

    def __init__(self, count: int) -> None:
        self._count, self._stride = count, 1
        self._kept: dict[int, T] = {}

    def wants(self, step: int) -> bool:
        return step % self._stride == 0

    def add(self, step: int, state: T) -> None:
        if len(self._kept) >= 8 * self._count:
            self._stride *= 2
            self._kept = {at: kept for at, kept in self._kept.items() if self.wants(at)}
        self._kept[step] = state

    def chosen(self) -> dict[int, T]:
        steps = list(self._kept)
        return {steps[i]: self._kept[steps[i]] for i in evenly_spaced(len(steps), self._count)}
