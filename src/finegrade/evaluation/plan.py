"""What an evaluation runs: the main setting, and the variants to compare with it."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any

from finegrade.errors import InputError
from finegrade.rubrics import Rubric
from finegrade.scheduler import Cache
from finegrade.verifier import Options
from finegrade.verifier.setup import Setup

MAIN = "verifier"
MAX_VARIANTS = 100
_SWITCH = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}
_ALIASES = {"k": "n_evaluations", "g": "scale"}
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("readout", "scale", "criteria", "strategy", "model", "scorer"), str),
    **dict.fromkeys(("n_evaluations", "pivots", "top", "samples", "seed"), int),
    "effort": float,
    "reasoning": lambda word: _SWITCH[word.lower()],
    "calibration": str,
}
_STRATEGY = ("strategy", "pivots", "top")

Change = tuple[str, dict[str, Any]]  # a variant's name, and the options that it sets


@dataclass(frozen=True)
class Plan:
    """Each of `vary` is "NAME=A,B", "criterion", or several of those joined by ";" to cross them.

    Tasks whose candidates share a label cannot change the result, and only `judge_all` pays for
    them. `evidence` keeps the main setting's prompts and readings in the records.
    """

    options: Options = field(default_factory=Options)
    vary: tuple[str, ...] = ()
    judge_all: bool = False
    baselines_only: bool = False
    evidence: bool = False

    def __post_init__(self) -> None:
        if self.baselines_only and self.vary:
            raise InputError("With only baselines, there is no verifier to vary.")

    def setups(self) -> dict[str, Setup]:
        """The main setting, then each variant, by name. They share one budget."""
        if self.baselines_only:
            return {}
        main = Setup(self.options)
        setups = {MAIN: main}
        changes = (change for spec in self.vary for change in _crossed(spec, main.rubric))
        wanted = list(islice(changes, MAX_VARIANTS + 1))
        if len(wanted) > MAX_VARIANTS:
            raise InputError(f"At most {MAX_VARIANTS} variants can be compared at once.")
        for name, change in wanted:
            try:
                setups[name] = Setup(_changed(self.options, change))
            except InputError as error:
                raise InputError(f"In the variant {name}: {error}") from error
            setups[name].allowance = main.allowance
        return setups


def sharing_readings(setups: dict[str, Setup]) -> dict[str, Setup]:
    """The setups for one task. With no cache, they still make each reading only once."""
    if len(setups) < 2 or setups[MAIN].cache:
        return setups
    scratch, copies = _Scratch(), {name: copy.copy(setup) for name, setup in setups.items()}
    for setup in copies.values():
        setup.cache = scratch
    return copies


class _Scratch(Cache):
    def __init__(self) -> None:
        self._kept: dict[bytes, bytes] = {}

    def get(self, key: bytes) -> bytes | None:
        return self._kept.get(key)

    def put(self, key: bytes, value: bytes) -> None:
        self._kept[key] = value


def _crossed(spec: str, rubric: Rubric) -> Iterator[Change]:
    for parts in product(*(_axis(axis.strip(), rubric) for axis in spec.split(";"))):
        options = {option: value for _, change in parts for option, value in change.items()}
        yield " ".join(name for name, _ in parts), options


def _axis(axis: str, rubric: Rubric) -> Iterator[Change]:
    if axis == "criterion":
        for criterion in rubric.criteria:
            alone = replace(rubric, criteria=(criterion,))
            yield f"criterion={criterion.name}", {"criteria": alone}
        return
    name, _, values = (part.strip() for part in axis.partition("="))
    option = _ALIASES.get(name.lower(), name.lower().replace("-", "_"))
    if option not in _PARSERS or not values:
        raise InputError(
            f"Cannot vary {axis!r}. Give 'criterion', or NAME=A,B with one of these names: "
            f"{', '.join([*_PARSERS, *_ALIASES])}."
        )
    for word in map(str.strip, values.split(",")):
        try:
            value = getattr(Options, option) if word == "default" else _PARSERS[option](word)
        except (KeyError, ValueError) as error:
            kind = "on or off" if option == "reasoning" else "numbers"
            raise InputError(f"Cannot vary {axis!r}: {name} takes {kind}.") from error
        yield f"{name}={word}", {option: value}


def _changed(options: Options, change: dict[str, Any]) -> Options:
    """The variant's options, without those of the main setting that cannot go with them."""
    dropped = ["calibration"]
    pairs_needed = change.get("readout") == "winner" and (
        options.strategy == "pointwise" or options.top
    )
    if pairs_needed or change.keys() & set(_STRATEGY):
        dropped += _STRATEGY
    if change.get("strategy") == "pivot":
        dropped.remove("pivots")
    if change.get("reasoning") is False:
        dropped.append("scorer")
    if "model" in change:
        dropped += ["client", "price"]
    unset: dict[str, Any] = dict.fromkeys(dropped)
    return replace(options, **unset | change)
