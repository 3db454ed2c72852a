"""Ordered scales of labels, and a model's distribution over one."""

import math
import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from finegrade.errors import InputError

MAX_LEVELS = 101
_EDGE = 1e-7  # keeps the log-odds of 0 and 1 finite
_ADVICE = (
    "Use a number of letters from 2 to 20, a range such as 'A-T', '0-9' or '1-5', 'yes/no', "
    "or labels with values, such as {'good': 1, 'bad': 0} or 'good=1,bad=0'."
)


@dataclass(frozen=True)
class Distribution:
    """What a model believed about one score."""

    value: float  # the expected value, in [0, 1]
    spread: float  # the standard deviation of that value
    mass: float  # the share of all probability that fell on the scale
    label: str  # the one label that the model wrote, or would write
    probabilities: dict[str, float]  # by label, best first; they sum to 1


@dataclass(frozen=True)
class Scale:
    """Labels from best to worst, each with its value in [0, 1]."""

    labels: tuple[str, ...]
    values: tuple[float, ...]

    def value_of(self, label: str) -> float:
        return self.values[self.labels.index(label)]

    def distribution(self, masses: Mapping[str, float], written: str | None = None) -> Distribution:
        """Normalise the probability that each label got. `written` defaults to the likeliest."""
        mass = sum(masses.values())
        shares = {label: masses[label] / mass for label in self.labels if masses.get(label)}
        levels = [(share, self.value_of(label)) for label, share in shares.items()]
        mean = min(1.0, sum(share * value for share, value in levels))
        spread = math.sqrt(sum(share * (value - mean) ** 2 for share, value in levels))
        label = written or max(shares, key=shares.__getitem__)
        return Distribution(mean, spread, min(1.0, mass), label, shares)


ScaleSpec = Scale | int | str | Mapping[str, float]


def load_scale(spec: ScaleSpec) -> Scale:
    """A scale from a count of letters, a range, 'yes/no', or labels with their values."""
    match spec:
        case Scale():
            return spec
        case int() if 2 <= spec <= 20:
            return _even(string.ascii_uppercase[:spec])
        case Mapping():
            return _valued(list(spec.items()))
        case str() if "=" in spec:
            return _valued([item.rpartition("=")[::2] for item in spec.split(",")])
        case str():
            name = spec.replace(" ", "").lower()
            if name == "yes/no":
                return _even(["Yes", "No"])
            if re.fullmatch(r"\d\d?", name):
                return load_scale(int(name))
            if re.fullmatch("a-[b-t]", name):
                return load_scale(ord(name[-1]) - ord("a") + 1)
            if ends := re.fullmatch(r"(\d{1,3})-(\d{1,3})", name):
                numbers = range(int(ends[2]), int(ends[1]) - 1, -1)
                if 2 <= len(numbers) <= MAX_LEVELS:
                    return _even([str(number) for number in numbers])
    raise InputError(f"{spec!r} is not a scale. {_ADVICE}")


def logit(score: float) -> float:
    """Log-odds. Verifiers crowd their scores near 1, and these keep the differences there."""
    return math.log((score + _EDGE) / (1 - score + _EDGE))


def sigmoid(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def _even(labels: Sequence[str]) -> Scale:
    last = len(labels) - 1
    return Scale(tuple(labels), tuple((last - place) / last for place in range(len(labels))))


def _valued(levels: Sequence[tuple[object, str | float]]) -> Scale:
    """Values outside [0, 1] are stretched onto it, so that 1, 2, 3 means 0, 0.5, 1."""
    try:
        values = {str(label).strip(): float(value) for label, value in levels}
    except (TypeError, ValueError) as error:
        raise InputError(f"Each label of a scale needs a number. {_ADVICE}") from error
    if not all(map(math.isfinite, values.values())) or len(set(values.values())) < 2:
        raise InputError("A scale needs finite values, at least two of them different.")
    if len({label.casefold() for label in values}) < len(levels) or len(levels) > MAX_LEVELS:
        raise InputError(f"A scale takes at most {MAX_LEVELS} labels that differ beyond case.")
    if bad := [label for label in values if not re.fullmatch(r"[^<>\n]{1,40}", label)]:
        raise InputError(f"The label {bad[0]!r} must be 1 to 40 characters, without < or >.")
    low, high = min(values.values()), max(values.values())
    if low < 0 or high > 1:
        values = {label: (value - low) / (high - low) for label, value in values.items()}
    labels = sorted(values, key=values.__getitem__, reverse=True)
    return Scale(tuple(labels), tuple(values[label] for label in labels))


LETTERS = load_scale(20)
DIGITS = load_scale("0-9")
YES_NO = load_scale("yes/no")
WINNER = _even(["A", "tie", "B"])
