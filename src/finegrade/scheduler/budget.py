"""A limit on spending that is never overrun: each request reserves its worst case first."""

import asyncio
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from finegrade.errors import BudgetError, InputError
from finegrade.usage import Usage

_SPEC = re.compile(r"(\$?)(\d+\.?\d*|\.\d+)([km]?)(call|token|dollar|usd|)s?")
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6}


@dataclass(frozen=True)
class Budget:
    """The most that one call of finegrade may spend. Retries count; cache hits are free."""

    calls: float = math.inf
    tokens: float = math.inf
    dollars: float = math.inf

    def __post_init__(self) -> None:
        if not all(isinstance(n, int | float) and n > 0 for n in vars(self).values()):
            raise InputError(f"A budget's limits must be numbers above zero, not {self}.")

    def covers(self, usage: Usage) -> bool:
        return (
            usage.calls <= self.calls
            and usage.tokens <= self.tokens
            and (usage.dollars or 0) <= self.dollars
        )


BudgetSpec = Budget | int | str | Mapping[str, float]


def load_budget(spec: BudgetSpec) -> Budget:
    """A budget from a number of calls, a dict, or text such as '200k tokens' or '$0.50'."""
    match spec:
        case Budget():
            return spec
        case int():
            return Budget(calls=spec)
        case Mapping() if spec.keys() <= {"calls", "tokens", "dollars"}:
            return Budget(**spec)
        case str() if found := _SPEC.fullmatch(spec.lower().replace(" ", "")):
            sign, number, multiple, unit = found.groups()
            amount = float(number) * _MULTIPLES[multiple]
            if sign or unit in ("dollar", "usd"):
                return Budget(dollars=amount)
            if amount.is_integer():
                return Budget(tokens=amount) if unit == "token" else Budget(calls=amount)
    raise InputError(f"{spec!r} is not a budget. Try '30 calls', '200k tokens' or '$0.50'.")


class Allowance:
    """What is left of a budget, shared by all the requests that it pays for."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.spent = Usage()
        self._held = Usage()  # the worst cases of the requests in flight
        self._settled = asyncio.Event()

    async def reserve(self, worst: Usage) -> None:
        """Wait until `worst` fits beside the requests in flight, or raise if it never will."""
        if worst.dollars is None and self.budget.dollars < math.inf:
            raise InputError(
                "This model's price is unknown, so a budget in dollars cannot be kept. "
                "Give `price`, or set the budget in calls or tokens."
            )
        while not self.budget.covers(self.spent + self._held + worst):
            if not self._held.calls or not self.budget.covers(self.spent + worst):
                raise BudgetError("the budget has no room for another call")
            self._settled.clear()
            await self._settled.wait()
        self._held += worst

    def settle(self, worst: Usage, actual: Usage) -> None:
        left = self._held - worst
        self._held = left if left.calls else Usage()  # so that rounding errors do not pile up
        self.spent += actual
        self._settled.set()
