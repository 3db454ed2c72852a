"""Numbers kept at eight bytes each, so that an evaluation of any size fits in memory."""

from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from finegrade.evaluation.intervals import Floats


class Columns:
    """A table that grows by rows and is read by columns."""

    def __init__(self) -> None:
        self.rows = 0
        self._columns: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, **row: float) -> None:
        self.rows += 1
        for name, value in row.items():
            self._columns[name].append(value)

    def __getitem__(self, name: str) -> Floats:
        return np.array(self._columns.get(name, ()), dtype=float)


@dataclass
class LabelRange:
    """Labels outside [0, 1] are stretched onto it, so that grades of 1 to 5 give fractions."""

    lowest: float = np.inf
    highest: float = -np.inf

    def include(self, labels: list[float]) -> None:
        self.lowest, self.highest = min(self.lowest, *labels), max(self.highest, *labels)

    @property
    def stretched(self) -> bool:
        return self.lowest < 0 or self.highest > 1

    def fractions(self, labels: Floats) -> Floats:
        if not self.stretched:
            return labels
        span = self.highest - self.lowest
        return (labels - self.lowest) / span if span else (labels > 0).astype(float)
