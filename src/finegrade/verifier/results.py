"""What the public calls return. Every result keeps the readings that it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from finegrade.content import Content, text_of
from finegrade.scales import Distribution
from finegrade.usage import Usage


@dataclass(frozen=True)
class Reading:
    """One model's answer to one question, or the reason that there is none."""

    slots: tuple[int, ...]  # which candidates were shown, in slot A and slot B
    criterion: str
    repeat: int
    model: str
    parts: Content = field(repr=False)
    scores: tuple[float, ...] | None = None  # one for each slot
    distributions: tuple[Distribution, ...] = ()
    readout: str = ""
    reasoning: str = field(default="", repr=False)
    cut: int = 0  # characters left out of the candidates to fit the context
    error: str | None = None
    usage: Usage = field(default=Usage(), repr=False)  # what it cost when it was first made

    @property
    def prompt(self) -> str:
        return text_of(self.parts)


@dataclass(frozen=True, kw_only=True)
class Result:
    problem: str = field(repr=False)
    candidates: list[str] = field(repr=False)  # as the verifier was shown them
    criteria: list[str]
    model: str
    readout: str
    usage: Usage = field(repr=False)
    warnings: list[str]
    readings: list[Reading] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Score(Result):
    """One candidate's reward in [0, 1]: the weighted mean over criteria."""

    value: float
    by_criterion: dict[str, float]

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """Two rewards from both orders of a pair. It unpacks as `reward_a, reward_b`."""

    rewards: tuple[float, float]
    by_criterion: dict[str, tuple[float, float]]
    preference: float  # the chance that a beats b: the sigmoid of the rewards' difference

    def __iter__(self) -> Iterator[float]:
        return iter(self.rewards)

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, index: int) -> float:
        return self.rewards[index]


@dataclass(frozen=True)
class Audit:
    """What a second model made of the pick and a sample of the other candidates."""

    model: str
    index: int  # its own pick among them
    rewards: dict[int, float]  # by candidate
    gap: float  # the verifier's rewards less these, on average; above 0, it is the kinder one


@dataclass(frozen=True, kw_only=True)
class Selection(Result):
    """The best of several candidates. Lists follow the order in which they were given."""

    index: int
    best: Any = field(repr=False)  # the candidate itself, as it was given
    scores: list[float | None]  # relative to this pool; None if it could not be judged
    rewards: list[float | None]  # absolute; None if it was never read
    ranking: list[int]  # best first
    confidence: float | None  # the chance that unlimited calls would pick the same
    n_comparisons: int
    strategy: str
    audit: Audit | None = None
