"""What a record says of one task, whatever its kind. The page's list and the CSV both use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from finegrade.errors import InputError
from finegrade.scales import Distribution
from finegrade.usage import Usage
from finegrade.verifier.record import Record

T = TypeVar("T")
Numbers = list[float | None]
EVALUATION = "evaluation"


@dataclass(frozen=True)
class Line:
    """One candidate of a task, or one checkpoint of a run."""

    candidate: int | None = None
    step: int | None = None
    rank: int | None = None  # from 1
    picked: bool | None = None
    score: float | None = None
    reward: float | None = None
    label: float | None = None
    source: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class _Reading:
    distributions: list[Distribution] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """The fields of a record that Python reads, checked. A kind has only some of them."""

    kind: str
    id: Any = None
    candidate: int | None = None
    problem: str | None = None
    model: str | None = None
    criteria: list[str] = field(default_factory=list)
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    index: int | None = None
    confidence: float | None = None
    value: float | None = None
    final: float | None = None
    label: float | None = None
    source: str | None = None
    steps: list[int] | None = None
    ranking: list[int] | None = None
    scores: Numbers | None = None
    rewards: Numbers | None = None
    labels: Numbers | None = None
    sources: list[str | None] | None = None
    generators: list[str] | None = None
    candidates: list[str] | None = None
    readings: list[_Reading] | None = None

    @classmethod
    def of(cls, record: Record, number: int) -> "Outcome":
        try:
            return msgspec.convert(record, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"Record {number} is not as finegrade writes it: {error}.") from error

    def lines(self) -> Iterator[Line]:
        if self.steps is not None:
            for place, step in enumerate(self.steps):
                score = _at(self.scores, place)
                yield Line(step=step, score=score, label=self.label, source=self.source)
        elif self.value is not None:
            yield Line(self.candidate, reward=self.value, text=_at(self.candidates, 0))
        else:
            ranks = {index: rank for rank, index in enumerate(self.ranking or (), 1)}
            for index in range(len(self.rewards or self.labels or self.candidates or ())):
                yield Line(
                    candidate=index,
                    rank=ranks.get(index),
                    picked=None if self.index is None else index == self.index,
                    score=_at(self.scores, index),
                    reward=_at(self.rewards, index),
                    label=_at(self.labels, index),
                    source=_at(self.sources or self.generators, index),
                    text=_at(self.candidates, index),
                )

    @property
    def reward(self) -> float | None:
        """The one number that stands for the task."""
        if self.index is not None:
            return _at(self.rewards, self.index)
        known = (self.value, self.final, *(self.rewards or ()))
        return max((number for number in known if number is not None), default=None)

    @property
    def status(self) -> str:
        if self.error:
            return "failed"
        if self.kind == "skipped":
            return "skipped"
        if None in (self.scores or ()):
            return "incomplete"
        if self.index is None or (label := _at(self.labels, self.index)) is None:
            return "judged"
        best = max(other for other in self.labels or () if other is not None)
        return "best picked" if label == best else "best missed"


def _at(items: Sequence[T] | None, index: int) -> T | None:
    return items[index] if items and 0 <= index < len(items) else None
