"""Rounds that read everyone alike, in time that grows only with the size of the pool."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from finegrade.selection.adaptive.belief import squash, stretch
from finegrade.selection.adaptive.prices import dear_to_open
from finegrade.selection.protocol import Ask
from finegrade.selection.readings import Readings
from finegrade.selection.tournament import Pair


def one_round(readings: Readings, field: Sequence[int], rng: random.Random) -> Iterator[Ask]:
    """Read each of the field once on every criterion, the weightiest criterion first.

    Opponents and slots change with the criterion, unless that would forfeit much cached text.
    """
    pool, order = readings.pool, rng.sample(field, len(field))
    if keep_pairs := dear_to_open(pool):
        shortest = min(order, key=pool.sizes.__getitem__)
        order.sort(key=lambda candidate: candidate != shortest)  # the first may be sent twice
    for criterion in sorted(range(len(pool.weights)), key=lambda c: -pool.weights[c]):
        yield from claim_all(readings, _pair_up(order), criterion)
        if not keep_pairs:
            order = order[1:] + order[:1]


def second_chances(readings: Readings, rng: random.Random) -> Iterator[Ask]:
    """Try again for each candidate and criterion that failures have left unread."""
    count = len(readings.pool.sizes)
    read = {(candidate, ask.criterion) for ask in readings.scores for candidate in ask.slots}
    for criterion in range(len(readings.pool.weights)):
        unread = [c for c in range(count) if (c, criterion) not in read]
        rng.shuffle(unread)
        if len(unread) == 1:
            yield from against_anyone(readings, unread[0], rng.randrange(2), criterion, rng)
        else:
            yield from claim_all(readings, _pair_up(unread), criterion)


def standings(readings: Readings) -> list[float | None]:
    """Each candidate's mean score, less what its slots gave it."""
    levelled = Readings(readings.pool)
    if readings.scores:
        values = stretch(np.array(list(readings.scores.values())))
        values -= values.mean(axis=0) - values.mean()
        levelled.scores = dict(
            zip(readings.scores, map(tuple, squash(values).tolist()), strict=True)
        )
    return levelled.rewards()


def against_anyone(
    readings: Readings, candidate: int, slot: int, criterion: int, rng: random.Random
) -> Iterator[Ask]:
    """One new reading of a candidate in a slot, if any opponent has one left."""
    count = len(readings.pool.sizes)
    start = rng.randrange(count)
    others = (other % count for other in range(start, start + count) if other % count != candidate)
    pairs = ((other, candidate) if slot else (candidate, other) for other in others)
    return islice(claim_all(readings, pairs, criterion), 1)


def claim_all(
    readings: Readings, pairs: Iterable[tuple[int, ...]], criterion: int
) -> Iterator[Ask]:
    """A new reading of each pair that has one left."""
    return filter(None, (readings.claim(pair, criterion) for pair in pairs))


def _pair_up(order: Sequence[int]) -> Iterator[Pair]:
    """Neighbours two by two. An odd one out meets the first."""
    return zip(order[::2], [*order[1::2], *order[:1]], strict=False)
