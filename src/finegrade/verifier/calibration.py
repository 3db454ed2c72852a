"""A saved map from a verifier's scores to the chance that a candidate is right."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from finegrade.content import Content, text_of
from finegrade.errors import InputError, SetupError
from finegrade.rubrics import Rubric
from finegrade.scales import Scale, logit, sigmoid
from finegrade.verifier.candidates import MAX_CHARS, is_empty, read_text

VERSION = 1
_LARGEST_WEIGHT = 1e6
_OPTIONS = {"model": "model", "rubric": "criteria or note", "scales": "scale", "readout": "readout"}


class CalibrationError(InputError, SetupError):
    """The calibration does not fit this verifier, so no task can be judged with it."""


@dataclass(frozen=True)
class Setting:
    """What shapes a verifier's scores. A calibration holds only for the one it was fitted in."""

    model: str
    rubric: str  # a digest of the criteria and the note
    scales: tuple[str, ...]
    readout: str
    reasoning: bool
    pairs: bool  # whether candidates were shown side by side


@dataclass(frozen=True)
class Calibration:
    """chance = sigmoid(intercept + sum(weight * logit(score)) + length * log(1 + characters))"""

    setting: Setting
    intercept: float
    weights: dict[str, float]  # by criterion
    length: float = 0.0
    characters: tuple[int, int] = (0, MAX_CHARS)  # the shortest and longest that it was fitted on

    def __post_init__(self) -> None:
        numbers = (self.intercept, self.length, *self.weights.values())
        if not all(abs(number) < _LARGEST_WEIGHT for number in numbers):
            raise InputError(f"A calibration's numbers must be below {_LARGEST_WEIGHT:g} in size.")

    def chance(self, by_criterion: Mapping[str, float], characters: int) -> float:
        """The chance that a candidate with these raw scores and this length is right."""
        evidence = sum(w * logit(by_criterion[name]) for name, w in self.weights.items())
        # Carried further, a liking for short answers would pass any answer that is short enough.
        shortest, longest = self.characters
        size = math.log1p(max(0, shortest, min(characters, longest)))
        return sigmoid(self.intercept + evidence + self.length * size)

    def require(self, setting: Setting, rubric: Rubric) -> None:
        """Refuse a setting whose scores mean something else."""
        for name, option in _OPTIONS.items():
            fitted, now = getattr(self.setting, name), getattr(setting, name)
            if fitted != now:
                shown = f"{list(self.weights)}" if name == "rubric" else f"{fitted}, not {now}"
                raise CalibrationError(
                    f"The calibration was fitted with a different {option} ({shown}). "
                    "Use what it was fitted with, or fit another with: finegrade eval --fit FILE"
                )
        if self.weights.keys() != {criterion.name for criterion in rubric.criteria}:
            raise CalibrationError("The calibration must have one weight for each criterion.")

    def doubts(self, setting: Setting) -> Iterable[str]:
        """Warnings for differences that shift scores without changing what they mean."""
        for name, words in (("reasoning", "with reasoning"), ("pairs", "on pairs")):
            if (fitted := getattr(self.setting, name)) != getattr(setting, name):
                how = (
                    f"fitted {words} and is not used"
                    if fitted
                    else f"not fitted {words} but is used"
                )
                yield f"The calibration was {how} so, and its chances may be off."

    def save(self, path: str | os.PathLike[str], **details: object) -> None:
        """Write it as JSON. `details` are for people, and are not read back."""
        data = {"finegrade_calibration": VERSION, **vars(self), **details}
        try:
            Path(path).write_bytes(msgspec.json.format(msgspec.json.encode(data)) + b"\n")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error


class _Head(msgspec.Struct):
    finegrade_calibration: int


def load_calibration(source: Calibration | str | os.PathLike[str]) -> Calibration:
    """The calibration in a file that `finegrade eval --fit` wrote."""
    if isinstance(source, Calibration):
        return source
    text = read_text(Path(source).expanduser())
    try:
        if msgspec.json.decode(text, type=_Head).finegrade_calibration > VERSION:
            raise InputError(f"{source} was written by a newer finegrade. Upgrade to read it.")
        return msgspec.json.decode(text, type=Calibration)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{source} is not a calibration: {error}. Make one with: finegrade eval --fit FILE"
        ) from error


def length_of(candidate: Content) -> int:
    """Characters, as the verifier is shown them."""
    return 0 if is_empty(candidate) else len(text_of(candidate))


def rubric_digest(rubric: Rubric) -> str:
    texts = [rubric.note, sorted((c.name, c.description) for c in rubric.criteria)]
    return hashlib.sha256(msgspec.json.encode(texts)).hexdigest()[:16]


def scale_name(scale: Scale) -> str:
    return " ".join(f"{a}={v:.3g}" for a, v in zip(scale.labels, scale.values, strict=True))
