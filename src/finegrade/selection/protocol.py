"""What a strategy is: a generator that asks for waves of readings and does no I/O."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple


class Ask(NamedTuple):
    """One reading: a candidate alone, or two in slots A and B, on one criterion."""

    slots: tuple[int, ...]
    criterion: int
    repeat: int = 0  # equal asks are one reading; another number makes a new one


@dataclass(frozen=True)
class Pool:
    """Two or more distinct candidates, known only by what it costs to read them."""

    sizes: tuple[int, ...]  # tokens of each candidate
    weights: tuple[float, ...] = (1.0,)  # of the criteria; positive, and they sum to 1
    task_tokens: int = 0  # what comes before the candidates in every prompt
    reply_tokens: int = 1500
    cached_price: float = 0.1  # of a cached input token, against 1 for an uncached one
    output_price: float = 2.0
    warmups: int = 1  # readings that must end before their prefix is cached
    max_repeats: int | None = None  # a deterministic verifier has only so many distinct readings
    max_calls: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Outcome:
    """Each list follows the pool's order, with None for a candidate that no reading covered."""

    scores: list[float | None]  # in [0, 1]; the highest wins, and they order the rest
    rewards: list[float | None]  # on the verifier's own scale, whoever else is in the pool
    confidence: float | None  # the chance that unlimited calls would pick the same


Scores = tuple[float, ...] | None
"""A reading's value in [0, 1] for each slot. None when it failed or the budget was spent."""

Strategy = Generator[list[Ask], list[Scores], Outcome]
"""Yields a wave of asks, the most useful first, and is sent their scores in the same order."""
