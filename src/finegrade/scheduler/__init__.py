"""Gets requests to a back end and their replies back: limits, retries, budgets and the cache."""

from finegrade.scheduler.budget import Allowance, Budget, BudgetSpec, load_budget
from finegrade.scheduler.cache import Cache, open_cache
from finegrade.scheduler.line import Line, gather, metered
from finegrade.scheduler.traffic import traffic_to

__all__ = [
    "Allowance",
    "Budget",
    "BudgetSpec",
    "Cache",
    "Line",
    "gather",
    "load_budget",
    "metered",
    "open_cache",
    "traffic_to",
]
