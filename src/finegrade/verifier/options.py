"""The keywords that every call takes."""

import difflib
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from finegrade.backends.protocol import Backend
from finegrade.errors import InputError
from finegrade.rubrics import CriteriaLike
from finegrade.scales import ScaleSpec
from finegrade.scheduler import Allowance, BudgetSpec
from finegrade.usage import Usage
from finegrade.verifier.calibration import Calibration

STRATEGIES = ("adaptive", "pivot", "round-robin", "pointwise")
READOUTS = ("expected", "discrete", "winner")
_COUNTS = {
    "n_evaluations": 1000,
    "pivots": 10_000,
    "top": 100,
    "samples": 100,
    "max_workers": 10_000,
}

Model = str | Backend


@dataclass(frozen=True)
class Options:
    """None stands for the default that suits the model. docs/library.md describes each."""

    # What is asked
    criteria: CriteriaLike = None
    ground_truth_note: str | None = None
    images: Any = None
    scale: ScaleSpec | None = None
    reasoning: bool | None = None
    n_evaluations: int | None = None
    # Who answers, and how the answer is read
    model: Model | Sequence[Model] | None = None
    client: Any = field(default=None, repr=False)
    scorer: Model | None = None
    auditor: Model | None = None
    readout: str = "expected"
    samples: int = 3
    strict: bool = False
    calibration: Calibration | str | os.PathLike[str] | None = None
    # Which readings `select` makes
    strategy: str | None = None
    pivots: int | None = None
    top: int | None = None
    effort: float = 1.0
    full_ranking: bool = False
    seed: int = 0
    # What it may cost
    budget: BudgetSpec | Allowance | None = None  # an Allowance is a budget that others share
    price: Callable[[Usage], float] | None = None
    cache: str | os.PathLike[str] | bool | None = None
    max_workers: int | None = None
    timeout: float = 600
    progress: bool = False

    def __post_init__(self) -> None:
        for name, most in _COUNTS.items():
            count = getattr(self, name)
            whole = type(count) is int and 1 <= count <= most
            self._require(name, count is None or whole, f"a whole number from 1 to {most}")
        self._require("effort", _within(self.effort, 100), "a number above 0, at most 100")
        self._require("timeout", _within(self.timeout, math.inf), "seconds, above 0")
        self._require("seed", type(self.seed) is int and abs(self.seed) < 2**32, "a 32-bit integer")
        self._require("reasoning", self.reasoning in (None, True, False), "True or False")
        self._require("ground_truth_note", isinstance(self.ground_truth_note, str | None), "text")
        self._require("strategy", self.strategy in (None, *STRATEGIES), f"one of {STRATEGIES}")
        self._require("readout", self.readout in READOUTS, f"one of {READOUTS}")
        self._require("price", self.price is None or callable(self.price), "a finegrade.Price")
        saved = isinstance(self.calibration, Calibration | str | os.PathLike | None)
        self._require("calibration", saved, "the path of a calibration file")
        where = isinstance(self.cache, str | os.PathLike | bool | None) and self.cache != ""
        self._require("cache", where, "a path, True or False")
        self._require("model", bool(self.models), "a model, or a list of at least one")
        if len({self.strategy, self.pivots and "pivot", self.top and "pointwise"} - {None}) > 1:
            raise InputError("`pivots` goes with strategy='pivot', and `top` with 'pointwise'.")
        if self.scorer is not None and self.reasoning is False:
            raise InputError("`scorer` reads an analysis, so it cannot go with reasoning=False.")

    @property
    def models(self) -> Sequence[Model | None]:
        """More than one make a panel."""
        return self.model if isinstance(self.model, list | tuple) else [self.model]  # type: ignore[list-item]

    def but(self, **changes: Any) -> "Options":
        """These options with some changed. None changes nothing."""
        known = [option.name for option in fields(self)]
        for name in changes.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(known)}."
            raise InputError(f"There is no option {name!r}. {hint}")
        return replace(self, **{name: _plain(v) for name, v in changes.items() if v is not None})

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"`{name}` must be {wanted}, not {getattr(self, name)!r}.")


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if getattr(value, "shape", None) == () else value


def _within(number: object, most: float) -> bool:
    return isinstance(number, int | float) and 0 < number <= most
