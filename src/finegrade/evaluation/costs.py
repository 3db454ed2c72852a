"""What a setting would have cost alone, when the cache or other variants paid for some of it."""

from collections.abc import Iterator
from dataclasses import replace

from finegrade.content import estimate_tokens, prefix_keys
from finegrade.usage import Usage
from finegrade.verifier import Reading
from finegrade.verifier.judge import Judge


def cost_alone(judge: Judge, shared: bool) -> Usage:
    """`shared` says that other settings ran beside this one, and so warmed the provider's cache.

    Each reading keeps what it cost when it was made. Of its cached input, a setting keeps only as
    much as its own readings could have put in that cache.
    """
    billed = judge.tally.total
    if not (shared or billed.cache_hits):
        return billed
    readings = [replace(reading, usage=_known(reading)) for reading in judge.readings]
    own_share = list(_own_shares(readings))
    possible = sum(r.usage.input_tokens * own for r, own in zip(readings, own_share, strict=True))
    was_cached = sum(reading.usage.cached_input_tokens for reading in readings)
    prices = {m.name: m.profile.price for m in judge.members if m.reader.scorer is m.reader.line}
    total = sum((briefing.usage for briefing in judge.briefings.values()), Usage())
    for reading, own in zip(readings, own_share, strict=True):
        usage = reading.usage
        if was_cached > possible or not usage.calls:
            cached = round(usage.input_tokens * own)
            written = min(usage.cache_write_tokens, usage.input_tokens - cached)
            usage = replace(usage, cached_input_tokens=cached, cache_write_tokens=written)
        price = prices.get(reading.model)
        dollars = price(usage) if price else usage.dollars
        total += replace(usage, calls=usage.calls or 1, dollars=dollars)
    return total


def _known(reading: Reading) -> Usage:
    """A failed reading keeps no bill, and some servers send none: those are estimated."""
    if reading.usage.tokens:
        return reading.usage
    return Usage(
        reading.usage.calls,
        input_tokens=estimate_tokens(reading.parts),
        output_tokens=1 + estimate_tokens([reading.reasoning]),
        dollars=None,
    )


def _own_shares(readings: list[Reading]) -> Iterator[float]:
    """The share of each reading's input that the readings before it had sent already."""
    sent: set[int] = set()
    for reading in readings:
        keys = list(prefix_keys(reading.model, reading.parts))
        new = [part for key, part in zip(keys, reading.parts, strict=True) if key not in sent]
        sent.update(keys)
        whole = max(1, estimate_tokens(reading.parts)) * max(1, reading.usage.calls)
        yield 1 - estimate_tokens(new) / whole
