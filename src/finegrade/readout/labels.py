"""Reads the probability of each label from one token's alternatives."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence

from finegrade.errors import InputError, UnreadableError
from finegrade.scales import Scale

MIN_MASS = 0.01  # with less on the scale, the model was not giving a score
_PLACEHOLDER = -9000  # providers write -9999 for "very unlikely"
_WRAPPING = " \t\r\n></*\u2581\u0120"  # what fuses with a label, and tokenizers' marks for a space

Alternatives = Sequence[tuple[str, float]]


def is_distribution(alternatives: Alternatives) -> bool:
    """False for what greedy or speculative decoding reports: certainty, and nothing beside it."""
    real = [logprob for _, logprob in alternatives if logprob > _PLACEHOLDER]
    return len(real) > 1 and sum(math.exp(min(0, logprob)) for logprob in real) < 1.5


def label_masses(alternatives: Alternatives, scale: Scale) -> dict[str, float]:
    """The probability of each label, with its spellings added up."""
    labels, starts = _spellings(scale)
    pieces = [(text.strip(_WRAPPING).casefold(), logprob) for text, logprob in alternatives]
    # Where "13" is a token, "1" means 1. Where it is not, "1" may be the start of 13.
    whole = any(p in labels and p[:-1] in labels for p, _ in pieces)
    masses: dict[str, float] = defaultdict(float)
    unclear = 0.0
    for piece, logprob in pieces:
        if not piece or not logprob > _PLACEHOLDER:
            continue
        begun = starts.get(piece, [])
        mass = math.exp(min(0, logprob))
        if piece in labels and (whole or len(begun) == 1):
            masses[labels[piece]] += mass
        elif len(begun) == 1 and len(piece) > 1:
            masses[begun[0]] += mass
        elif len(begun) > 1:
            unclear += mass
    total = sum(masses.values())
    if unclear > MIN_MASS * max(total, MIN_MASS):
        raise split_labels(scale)
    if total < MIN_MASS:
        raise UnreadableError(f"only {total:.2g} of the probability fell on the scale")
    return masses


@functools.lru_cache(maxsize=32)
def _spellings(scale: Scale) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Each label by its lower case, and the labels that each piece of text begins."""
    labels = {label.casefold(): label for label in scale.labels}
    starts = defaultdict(list)
    for folded, label in labels.items():
        for end in range(1, len(folded) + 1):
            starts[folded[:end]].append(label)
    return labels, starts


def split_labels(scale: Scale) -> InputError:
    return InputError(
        f"This model writes some labels from {scale.labels[-1]} to {scale.labels[0]} as several "
        "tokens, so a server's logprobs cannot tell them apart. Use letters, such as scale='A-T'."
    )
