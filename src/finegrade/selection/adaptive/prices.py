"""What a reading costs at a provider that caches prompt prefixes."""

from collections.abc import Iterable
from dataclasses import replace

from finegrade.selection.protocol import Ask, Pool


def warm_price(pool: Pool, slots: tuple[int, ...]) -> float:
    """A reading whose task and candidates are all cached, in uncached input tokens."""
    prompt = pool.task_tokens + sum(pool.sizes[candidate] for candidate in slots)
    return prompt * pool.cached_price + pool.reply_tokens * pool.output_price + 1


class Prefixes:
    """The prefixes that earlier waves have left in the provider's cache."""

    def __init__(self, pool: Pool, asked: Iterable[Ask]) -> None:
        self.pool = pool
        self.cached = {ask.slots[:length] for ask in asked for length in (1, 2)}

    def opening_price(self, slots: tuple[int, ...]) -> float:
        """What the first readings of this ordered pair cost on top of the warm price."""
        cold = sum(
            self.pool.sizes[candidate]
            for slot, candidate in enumerate(slots)
            if slots[: slot + 1] not in self.cached
        )
        return cold * (1 - self.pool.cached_price) * self.pool.warmups


def dear_to_open(pool: Pool) -> bool:
    """Whether a new pair of average candidates costs half as much again as a cached one."""
    pair = replace(pool, sizes=(sum(pool.sizes) // len(pool.sizes),) * 2)
    return Prefixes(pair, ()).opening_price((0, 1)) > warm_price(pair, (0, 1)) / 2
