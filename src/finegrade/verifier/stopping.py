"""A rule that says when a run looks hopeless, and the file that holds one."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from finegrade.errors import InputError
from finegrade.verifier.record import VERSION, header

KIND = "stop-rule"
MAX_FILE_BYTES = 2**20


@dataclass(frozen=True)
class StopRule:
    """Stop at a score under `floor`, or after `patience` steps with no gain. Empty, it never does.

    A gain is a score more than `min_gain` above that of the last gain. Nothing stops before step
    `start`. `model` and `criteria` say which scores the rule was fitted on.
    """

    floor: float | None = None
    patience: int | None = None
    min_gain: float = 0.0
    start: int = 1
    model: str | None = None
    criteria: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for name in ("floor", "min_gain"):
            value = getattr(self, name)
            if not (value is None or (isinstance(value, int | float) and 0 <= value <= 1)):
                raise InputError(f"`{name}` must be a number from 0 to 1, not {value!r}.")
        for name in ("patience", "start"):
            value = getattr(self, name)
            if not (value is None or (type(value) is int and value >= 1)):
                raise InputError(f"`{name}` must be a whole number from 1 up, not {value!r}.")

    def stops_at(self, steps: Sequence[int], scores: Sequence[float | None]) -> int | None:
        """The first of the steps at which the rule says stop. A missing score never stops a run."""
        best, gained_at = -math.inf, 0
        for step, score in zip(steps, scores, strict=True):
            if score is None:
                continue
            if score > best + self.min_gain:
                best, gained_at = score, step
            low = self.floor is not None and score < self.floor
            stuck = self.patience is not None and step - gained_at >= self.patience
            if step >= self.start and (low or stuck):
                return step
        return None

    def check(self, model: str, criteria: Sequence[str]) -> None:
        """Refuse scores of another kind than the rule was fitted on: its limit would not hold."""
        if self.model not in (None, model) or self.criteria not in (None, tuple(criteria)):
            raise InputError(
                f"The stop rule was fitted on {self.model} with the criteria {self.criteria}, not "
                f"on {model} with {tuple(criteria)}. Use those, or fit the rule again."
            )

    @classmethod
    def check_writable(cls, path: str | os.PathLike[str]) -> None:
        """Refuse a path that `save` would refuse."""
        if not Path(path).parent.is_dir():
            raise InputError(f"{path} cannot be written: its folder does not exist.")
        try:
            if os.path.exists(path):
                cls.load(path)
        except InputError as error:
            raise InputError(f"{path} exists and is no stop rule. Name another file.") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new file, or over an earlier rule."""
        self.check_writable(path)
        try:
            Path(path).write_bytes(msgspec.json.encode(header(KIND) | vars(self)) + b"\n")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "StopRule":
        """The rule in a file that `save` wrote."""
        try:
            with open(path, encoding="utf-8-sig") as file:
                data = msgspec.json.decode(file.read(MAX_FILE_BYTES), type=dict)
            version = data.pop("finegrade", None)
            if data.pop("kind", None) != KIND or type(version) is not int:
                raise InputError("make one with `finegrade fit-stop`")
            if version > VERSION:
                raise InputError("a newer finegrade wrote it")
            if unknown := data.keys() - vars(cls()):
                raise InputError(f"a rule has no field {min(unknown)!r}")
            return msgspec.convert(data, cls)
        except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(f"{path} cannot be read as a stop rule: {error}.") from error

    def __str__(self) -> str:
        clauses = []
        if self.floor is not None:
            clauses.append(f"at a score under {self.floor:.4g}")
        if self.patience is not None:
            clauses.append(f"after {self.patience} steps with no gain above {self.min_gain:.4g}")
        return f"from step {self.start}, stop {' or '.join(clauses)}" if clauses else "never stop"
