"""A rubric and its criteria. Both check themselves, so that an invalid one cannot exist."""

import sys
from collections import Counter
from dataclasses import dataclass
from numbers import Real

from finegrade.errors import InputError


@dataclass(frozen=True)
class Criterion:
    """One thing to judge. `name` keys the results, and `description` instructs the verifier."""

    name: str
    description: str
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not _is_text(self.description):
            raise InputError(f"Criterion {self.name!r} has no description: say what to judge.")
        if not _is_text(self.name):
            raise InputError(f"A criterion's name must be text, not {self.name!r}.")
        if not _is_weight(self.weight):
            raise InputError(
                f"Criterion {self.name!r} has the weight {self.weight!r}: "
                "use a finite number, 0 or more."
            )


@dataclass(frozen=True)
class Rubric:
    """Criteria to judge one by one, and a note that the verifier sees with each of them.

    Criteria of weight 0 are dropped, so that no call is paid for them.
    """

    criteria: tuple[Criterion, ...]
    note: str = ""

    def __post_init__(self) -> None:
        if not self.criteria:
            raise InputError("There are no criteria. Give at least one, or None for the default.")
        name, uses = Counter(c.name for c in self.criteria).most_common(1)[0]
        if uses > 1:
            raise InputError(f"Criterion {name!r} is given {uses} times. Give each its own name.")
        weighted = tuple(c for c in self.criteria if c.weight > 0)
        if not weighted:
            raise InputError("Every criterion has the weight 0. Give at least one a weight.")
        object.__setattr__(self, "criteria", weighted)

    @property
    def weights(self) -> tuple[float, ...]:
        """Each criterion's share of the reward, in order. They sum to 1."""
        # Scaled first, because a sum of large weights can overflow.
        largest = max(c.weight for c in self.criteria)
        scaled = [float(c.weight / largest) for c in self.criteria]
        total = sum(scaled)
        return tuple(weight / total for weight in scaled)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_weight(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return not value < 0 and value <= sys.float_info.max
