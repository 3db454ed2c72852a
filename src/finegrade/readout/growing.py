"""Fits a run that is read again after each step, so that its prompt still grows at its end."""

import functools

from finegrade.content import Content, text_of
from finegrade.trajectories import fit

KEPT_SHARE = 0.2
"""Of the room, for history. Each cut sends it anew, which costs 0.2 / 0.8 more uncached tokens."""


def fit_growing(content: Content, max_chars: int) -> tuple[Content, int]:
    """As `fit`. Each time the room fills, all that came before is cut down to make more.

    Where the cuts fall depends only on what precedes them, so the next prefix has the same ones.
    """
    kept = int(KEPT_SHARE * max_chars)
    start = held = 0
    for index, part in enumerate(content):
        size = len(text_of([part]))
        if held + size > max_chars and index:
            start, held = index, kept
        held += size
    history, cut = _history(content[:start], kept)
    recent, more = fit(content[start:], max_chars - len(text_of(history)))
    return history + recent, cut + more


_history = functools.lru_cache(maxsize=16)(fit)
