"""What calls cost: counts that add up, prices, and the total for this process."""

import operator
import threading
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Usage:
    """Requests sent and tokens billed. `dollars` is None when a model's price is unknown."""

    calls: int = 0
    cache_hits: int = 0  # readings that finegrade's own cache answered, with no call
    input_tokens: int = 0  # includes the cached and the cache-write tokens
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0  # includes the reasoning tokens
    reasoning_tokens: int = 0
    dollars: float | None = 0.0

    @property
    def uncached_input_tokens(self) -> int:
        return self.input_tokens - self.cached_input_tokens

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return _combined(operator.add, self, other)

    def __sub__(self, other: "Usage") -> "Usage":
        return _combined(operator.sub, self, other)

    def as_dict(self) -> dict[str, Any]:
        """Every count, with the uncached tokens and the share of input that was cached."""
        return vars(self) | {
            "uncached_input_tokens": self.uncached_input_tokens,
            "cache_hit_rate": self.cached_input_tokens / max(1, self.input_tokens),
        }


_counts = operator.attrgetter(*(field.name for field in fields(Usage) if field.name != "dollars"))


def _combined(combine: Callable[[Any, Any], Any], a: Usage, b: Usage) -> Usage:
    dollars = None if a.dollars is None or b.dollars is None else combine(a.dollars, b.dollars)
    values: list[Any] = [*map(combine, _counts(a), _counts(b)), dollars]
    return Usage(*values)


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens. Cache reads and writes cost `input` unless they are given."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def __call__(self, usage: Usage) -> float:
        """The dollars that one request costs."""
        read, write = (self.input if p is None else p for p in (self.cached, self.cache_write))
        return (
            self.input * (usage.uncached_input_tokens - usage.cache_write_tokens)
            + read * usage.cached_input_tokens
            + write * usage.cache_write_tokens
            + self.output * usage.output_tokens
        ) / 1e6


class Tally:
    """A running total of usage that any thread may add to, read or reset."""

    def __init__(self) -> None:
        self.total = Usage()
        self._lock = threading.Lock()

    def add(self, usage: Usage) -> None:
        with self._lock:
            self.total += usage

    def reset(self) -> None:
        with self._lock:
            self.total = Usage()

    def snapshot(self) -> dict[str, Any]:
        return self.total.as_dict()


USAGE = Tally()


def token_usage() -> dict[str, Any]:
    """What this process has spent since it started, or since `USAGE.reset()`."""
    return USAGE.snapshot()
