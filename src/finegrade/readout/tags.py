"""Finds the verdict in a reply, and reads the distribution at each of its labels."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from finegrade.backends.protocol import Reply
from finegrade.errors import UnreadableError
from finegrade.readout.labels import is_distribution, label_masses, split_labels
from finegrade.scales import Scale

_BLANKS = str.maketrans("\u2581\u0120\u010a", "  \n")  # as tokenizers write them
_TEXT = attrgetter("text")
_LINE_END = re.compile(r"[^\w\n]*(?:\n|\Z)")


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
    spots = _find(opened + _spelled(reply), tags, scale)
    labels = [spot.label for spot in _find(opened + reply.text, tags, scale)]
    # Logprobs that cover only the thinking may end in a draft.
    if spots and labels in ([], [spot.label for spot in spots]):
        return [_mark(reply, _Spot(s.start - len(opened), s.label), scale) for s in spots]
    return [Mark(label, None) for label in labels]


def read_next(reply: Reply, scale: Scale, exact: bool) -> Mark:
    """The mark at the start of a reply that is known to continue an open tag."""
    if exact and reply.tokens:
        return Mark(None, label_masses(reply.tokens[0].alternatives, scale))
    text = _spelled(reply) or reply.text
    start = len(text) - len(text.lstrip())
    found = re.match(rf"({_any_label(scale)})(?!\w)", text[start:], re.IGNORECASE)
    if re.match(r"\w*(?:'| +[a-z])", text[start + (found.end() if found else 0) :]):
        raise UnreadableError(f"the model began a sentence, {text[:40]!r}, in place of a score")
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


def _spelled(reply: Reply) -> str:
    """The tokens' text, less the end-of-turn token that servers such as vLLM list with them."""
    texts = list(map(_TEXT, reply.tokens))
    if texts and re.fullmatch(r"<[^<>]+>", texts[-1]) and texts[-1] not in reply.text:
        texts.pop()
    return "".join(texts).translate(_BLANKS)


def _find(text: str, tags: Sequence[str], scale: Scale) -> list[_Spot]:
    """The last verdict that ends a line: one inside a sentence is being talked about.

    If that one holds no label, there is none, since any before it was a draft or a quotation.
    """
    written = [list(re.finditer(_filled(tag, scale), text, re.IGNORECASE)) for tag in tags]
    ending = [found for found in written[-1] if _LINE_END.match(text, found.end())]
    if not (ending and all(written)):
        return []

    def distance(found: re.Match[str]) -> int:
        return max(ending[-1].start() - found.end(), found.start() - ending[-1].end())

    verdict = [min(own, key=distance) for own in written]
    if not all(found[1] for found in verdict):
        return []
    return [_Spot(found.start(1), _canonical(found[1], scale)) for found in verdict]


def _filled(tag: str, scale: Scale) -> str:
    """A tag with a label in it, or with anything else but the prompt's placeholder."""
    label = rf"({_any_label(scale)})(?: \((?:best|worst)\))?[\s*]*+(?:</{tag}>|\Z)"
    return rf"<{tag}>[\s*]*+(?:{label}|(?!X\b)[^<]{{1,60}}</{tag}>)"


def _mark(reply: Reply, spot: _Spot, scale: Scale) -> Mark:
    ends = list(accumulate(map(len, map(_TEXT, reply.tokens))))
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
