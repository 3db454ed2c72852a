"""Run a strategy against a simulated verifier, with no model and no I/O."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from finegrade.selection.protocol import Ask, Outcome, Scores, Strategy


def play(strategy: Strategy, read: Callable[[Ask], Scores]) -> tuple[Outcome, list[list[Ask]]]:
    """Answer each of a strategy's asks with `read`. Returns its outcome and its waves."""
    waves: list[list[Ask]] = []
    try:
        waves.append(next(strategy))
        while True:
            waves.append(strategy.send([read(ask) for ask in waves[-1]]))
    except StopIteration as end:
        return end.value, waves


@dataclass(frozen=True)
class Noise:
    """How a simulated verifier errs, in logits. All but the first two are standard deviations.

    The defaults make pairwise accuracy rise with repeats and criteria about as the paper reports.
    """

    signal: float = 1.07  # what a right candidate gains
    slot_bias: float = 0.2  # what slot A gains
    candidate: float = 0.79  # misjudgement that no repeat or criterion removes
    criterion: float = 0.55  # of one candidate on one criterion
    opponent: float = 0.28  # of one candidate next to one other
    call: float = 0.32  # shared by the scores of one call
    score: float = 0.55  # fresh in every score


class PlantedTask:
    """Right and wrong candidates, at least one of each, and a verifier that half sees which."""

    def __init__(self, count: int, criteria: int, seed: int, noise: Noise | None = None) -> None:
        self.seed, self.noise = seed, noise or Noise()
        rng = random.Random(f"task {seed}")
        self.right = [True] * count
        while len(set(self.right)) < min(count, 2):
            self.right = [rng.random() < 0.6 for _ in range(count)]
        own = [rng.gauss(self.noise.signal * right, self.noise.candidate) for right in self.right]
        self._logits = [[rng.gauss(z, self.noise.criterion) for _ in range(criteria)] for z in own]
        self.truth = [fmean(logits) for logits in self._logits]  # what unlimited calls would find

    def read(self, ask: Ask) -> Scores:
        """The verifier's scores. Equal asks get equal ones."""
        rng = random.Random(f"{self.seed} {ask}")
        level, scores = rng.gauss(0, self.noise.call), []
        for slot, candidate in enumerate(ask.slots):
            logit = self._logits[candidate][ask.criterion] + rng.gauss(level, self.noise.score)
            if len(ask.slots) == 2:
                meeting = random.Random(f"{self.seed} {candidate} {ask.slots[1 - slot]}")
                logit += meeting.gauss(self.noise.slot_bias * (slot == 0), self.noise.opponent)
            scores.append(1 / (1 + math.exp(-logit)))
        return tuple(scores)
