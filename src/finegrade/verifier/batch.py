"""Runs many tasks at once in flat memory, and hands them back in order."""

from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from finegrade import bridge
from finegrade.errors import SetupError, VerifierError

Item = TypeVar("Item")
T = TypeVar("T")


def in_order(
    items: Iterable[Item],
    work: Callable[[Item], bridge.Work[T]],
    window: int,
    home: AbstractEventLoop | None = None,
) -> Generator[tuple[Item, Future[T | VerifierError]], None, None]:
    """Each item with its future, and at most `window` under way. Closing it cancels them.

    An item's own error is its result. An error that would meet every item is raised.
    """

    async def attempt(item: Item) -> T | VerifierError:
        try:
            return await work(item)
        except SetupError:
            raise
        except VerifierError as error:
            return error

    started: deque[tuple[Item, Future[T | VerifierError]]] = deque()
    broken = None
    try:
        try:
            for item in items:
                started.append((item, bridge.submit(attempt(item), home)))
                while started and (len(started) >= window or started[0][1].done()):
                    yield started[0]
                    started.popleft()
        except Exception as error:  # the items ended badly, but those before are paid for
            broken = error
        while started:
            yield started[0]
            started.popleft()
        if broken:
            raise broken
    finally:
        for _, future in started:
            future.cancel()
