"""What calls cost: counts that add up, prices, and the total for this process."""

import threading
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
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        sums: list[Any] = [None if a is None or b is None else a + b for a, b in pairs]
        return Usage(*sums)

    def as_dict(self) -> dict[str, Any]:
        """Every count, with the uncached tokens and the share of input that was cached."""
        return vars(self) | {
            "uncached_input_tokens": self.uncached_input_tokens,
            "cache_hit_rate": self.cached_input_tokens / max(1, self.input_tokens),
        }


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens. Cache reads and writes cost `input` unless they are given."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def __call__(self, usage: Usage) -> float:
        """The dollars that one request costs."""
        return (
            self.input * (usage.uncached_input_tokens - usage.cache_write_tokens)
            + (self.input if self.cached is None else self.cached) * usage.cached_input_tokens
            + (self.cache_write or self.input) * usage.cache_write_tokens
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
