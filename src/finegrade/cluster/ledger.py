"""One budget for a whole cluster. Fixed shares would be spent twice by a restarted worker."""

import asyncio
from typing import Any

from finegrade.errors import BudgetError, VerifierError
from finegrade.scheduler import Allowance
from finegrade.scheduler.budget import Budget
from finegrade.usage import Usage


class Ledger:
    """A Ray actor. What a killed worker had reserved stays reserved: it may have been billed."""

    def __init__(self, budget: Budget, patience: float) -> None:
        self._allowance, self._patience = Allowance(budget), patience

    async def reserve(self, worst: Usage) -> VerifierError | None:
        try:
            async with asyncio.timeout(self._patience):
                await self._allowance.reserve(worst)
        except TimeoutError:
            self._patience = 0  # nobody is left to settle what it waited for
            return BudgetError("the budget has no room for another call")
        except VerifierError as error:
            return error
        return None

    async def settle(self, worst: Usage, actual: Usage) -> None:
        self._allowance.settle(worst, actual)


class SharedAllowance(Allowance):
    """A worker's view of the ledger."""

    def __init__(self, budget: Budget, ledger: Any) -> None:
        self.budget = budget
        self._ledger = ledger

    async def reserve(self, worst: Usage) -> None:
        if refusal := await self._ledger.reserve.remote(worst):
            raise refusal

    def settle(self, worst: Usage, actual: Usage) -> None:
        self._ledger.settle.remote(worst, actual)
