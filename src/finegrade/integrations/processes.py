"""Work that every process of a torch.distributed job does, and whose results all of them need."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from finegrade.errors import VerifierError

T = TypeVar("T")


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    # A job that never imported it is not distributed, so torch need not be installed.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def from_each(work: Callable[[], T]) -> list[T]:
    """What `work` gives in each process, by rank. If one fails all raise, so that none hangs."""
    rank, size = place()
    if size == 1:
        return [work()]
    from torch.distributed import all_gather_object

    outcomes: list[Any] = [None] * size
    try:
        result = work()
    except Exception as error:
        all_gather_object(outcomes, (None, f"Process {rank} failed: {error!r}"))
        raise
    all_gather_object(outcomes, (result, None))
    for _, failure in outcomes:
        if failure:
            raise VerifierError(failure)
    return [result for result, _ in outcomes]
