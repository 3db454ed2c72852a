"""What tracking a run returns: a curve, and the readings behind each of its points."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from statistics import correlation

from finegrade.content import Part, text_of
from finegrade.verifier.results import Reading, Result


@dataclass(frozen=True, kw_only=True)
class Progress(Result):
    """A run's score after each checkpoint, made with no sight of later steps."""

    steps: list[int]  # the checkpoints, counted from 1
    scores: list[float | None]  # None where the verifier could not judge
    final: float | None  # the last step's score, whether or not it is a checkpoint
    voc: float | None  # the rank correlation of step and score; None for a flat curve


@dataclass(frozen=True, kw_only=True)
class StepReading(Reading):
    """A reading of the run up to `step`. In `parts`, one marker stands for the shared steps."""

    step: int
    _run: Sequence[Part] = field(repr=False, compare=False)
    _span: range = field(repr=False)

    @classmethod
    def of(cls, reading: Reading, step: int, run: Sequence[Part]) -> "StepReading":
        *shown, question = reading.parts
        backwards = zip(reversed(shown), reversed(run), strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] is pair[1], backwards))
        marker = f"[the run up to step {step}]" if shared else ""
        parts = (*shown[: len(shown) - shared], marker, question)
        span = range(len(run) - shared, len(run))
        return cls(**vars(replace(reading, parts=parts)), step=step, _run=run, _span=span)

    @property
    def prompt(self) -> str:
        *head, _, question = self.parts
        return text_of((*head, *self._run[self._span.start : self._span.stop], question))


def value_order_correlation(scores: Sequence[float | None]) -> float | None:
    """Spearman's correlation of scores with their order. Missing ones are left out."""
    known = [score for score in scores if score is not None]
    if len(set(known)) < 2:
        return None
    ordered = sorted(known)
    ranks = [bisect_left(ordered, score) + bisect_right(ordered, score) for score in known]
    return correlation(range(len(known)), ranks)
