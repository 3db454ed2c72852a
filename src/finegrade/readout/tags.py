"""Finds the verdict in a reply, and reads the distribution at each of its labels."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from finegrade.backends.protocol import Reply
from finegrade.errors import UnreadableError
from finegrade.readout.labels import is_distribution, label_masses, split_labels
from finegrade.scales import Scale


@dataclass(frozen=True)
class Mark:
    """One score. `masses` is None when the reply had no true probabilities."""

    written: str | None
    masses: dict[str, float] | None


@dataclass(frozen=True)
class _Spot:
    start: int
    label: str | None


def read_tags(reply: Reply, tags: Sequence[str], scale: Scale, opened: str = "") -> list[Mark]:
    """The marks that the model wrote after the text `opened`. Empty if any tag is missing."""
    spelled = "".join(token.text for token in reply.tokens)
    if spots := _find(opened + spelled, tags, scale):
        return [_mark(reply, _Spot(s.start - len(opened), s.label), scale) for s in spots]
    return [Mark(spot.label, None) for spot in _find(opened + reply.text, tags, scale)]


def read_next(reply: Reply, scale: Scale, exact: bool) -> Mark:
    """The mark at the start of a reply that is known to continue an open tag."""
    if exact and reply.tokens:
        return Mark(None, label_masses(reply.tokens[0].alternatives, scale))
    text = "".join(token.text for token in reply.tokens) or reply.text
    start = len(text) - len(text.lstrip())
    found = re.match(rf"({_any_label(scale)})(?!\w)", text[start:], re.IGNORECASE)
    return _mark(reply, _Spot(start, _canonical(found[1], scale) if found else None), scale)


def missed_space(reply: Reply, scale: Scale) -> bool:
    """Whether the label would most likely follow a lone space, and the sampler went elsewhere."""
    if not reply.tokens or not reply.tokens[0].text.strip():
        return False
    first = [(text, math.exp(min(0, logprob))) for text, logprob in reply.tokens[0].alternatives]
    space = sum(mass for text, mass in first if text == " ")
    return space > sum(mass for text, mass in first if text.strip() in scale.labels)


def without_verdict(text: str, tags: Sequence[str]) -> str:
    return re.sub(rf"<({'|'.join(tags)})>[^<]{{0,60}}(</\1>|$)", "", text).strip()


def _find(text: str, tags: Sequence[str], scale: Scale) -> list[_Spot]:
    """The last verdict that ends a line: one inside a sentence is being talked about."""
    spots: list[_Spot] = []
    end, ending = len(text), r"(?=[^\w\n]*(?:\n|\Z))"
    for tag in reversed(tags):
        pattern = rf"<{tag}>[\s*]*({_any_label(scale)})[\s*]*(?:</{tag}>{ending}|\Z)"
        found = list(re.finditer(pattern, text[:end], re.IGNORECASE))
        if not found:
            return []
        spots.insert(0, _Spot(found[-1].start(1), _canonical(found[-1][1], scale)))
        end, ending = found[-1].start(), ""
    return spots


def _mark(reply: Reply, spot: _Spot, scale: Scale) -> Mark:
    ends = list(accumulate(len(token.text) for token in reply.tokens))
    index = bisect_right(ends, spot.start)
    if spot.start < 0 or index == len(ends):
        alternatives: Sequence[tuple[str, float]] = ()
    else:
        alternatives = reply.tokens[index].alternatives
        piece = (spot.label or "")[: ends[index] - spot.start]
        if piece != spot.label and piece in scale.labels:
            raise split_labels(scale)
    if is_distribution(alternatives):
        return Mark(spot.label, label_masses(alternatives, scale))
    if spot.label is None:
        raise UnreadableError(f"the model wrote {reply.text[:40]!r} in place of a score")
    if alternatives:
        label_masses(alternatives, scale)  # a label that its own logprob rules out is no sample
    return Mark(spot.label, None)


def _any_label(scale: Scale) -> str:
    return "|".join(map(re.escape, sorted(scale.labels, key=len, reverse=True)))


def _canonical(written: str, scale: Scale) -> str | None:
    return next((label for label in scale.labels if label.lower() == written.lower()), None)
