"""Rounds in which everyone is read, with no model of who is ahead."""

import random
from collections.abc import Iterator, Sequence
from itertools import cycle
from statistics import fmean

from finegrade.selection.adaptive.prices import Prefixes, warm_price
from finegrade.selection.protocol import Ask
from finegrade.selection.readings import Readings

MODE = 0


def opening_round(readings: Readings, rng: random.Random) -> Iterator[Ask]:
    """Read every candidate once on every criterion, the weightiest criterion first."""
    pool = readings.pool
    order = rng.sample(range(len(pool.sizes)), len(pool.sizes))
    pairs = pair_up(order)
    prefixes = Prefixes(pool, ())
    dear = fmean(prefixes.opening_price(p) / warm_price(pool, p) for p in pairs) > 0.5
    if dear:
        # Slot A's text stays cached whoever comes next, so the longer candidates take it.
        order.sort(key=pool.sizes.__getitem__, reverse=True)
        half = (len(order) + 1) // 2
        pairs = list(zip(order[:half], cycle(order[: half - 1 : -1])))
        if MODE == 1:
            pairs = [p[::-1] for p in pairs]
        if MODE == 2:
            pairs = pair_up(order)
            pairs[-1] = (order[-1], order[-2])
    for criterion in sorted(range(len(pool.weights)), key=lambda c: -pool.weights[c]):
        yield from claim_all(readings, pairs, criterion)
        if not dear:
            order = order[1:] + order[:1]
            pairs = pair_up(order)


def missed(readings: Readings, rng: random.Random) -> Iterator[Ask]:
    """Try again for each candidate and criterion that failures have left unread."""
    count = len(readings.pool.sizes)
    read = {(candidate, ask.criterion) for ask in readings.scores for candidate in ask.slots}
    for criterion in range(len(readings.pool.weights)):
        unread = [c for c in range(count) if (c, criterion) not in read]
        rng.shuffle(unread)
        if len(unread) == 1:
            unread.append(anyone_but(unread[0], count, rng))
        yield from claim_all(readings, pair_up(unread), criterion)


def pair_up(order: Sequence[int]) -> list[tuple[int, int]]:
    """Neighbours two by two. An odd one out meets the first again."""
    return list(zip(order[::2], [*order[1::2], *order[:1]], strict=False))


def anyone_but(candidate: int, count: int, rng: random.Random) -> int:
    """A random opponent."""
    return (candidate + rng.randrange(1, count)) % count


def claim_all(readings: Readings, pairs: list[tuple[int, int]], criterion: int) -> Iterator[Ask]:
    """A new reading of each pair that has one left."""
    return filter(None, (readings.claim(pair, criterion) for pair in pairs))
