"""One event loop, on a thread of its own, runs all of finegrade's work.

Sync callers, notebooks and any number of other event loops therefore share one set of
connections, one rate limit and one embedded engine.
"""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Work = Coroutine[Any, Any, T]

_home: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("home", default=None)
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork loses the thread
_lock = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="finegrade", daemon=True).start()
        return _loops[os.getpid()]


async def _run_on(loop: asyncio.AbstractEventLoop | None, work: Work[T]) -> T:
    if loop is None or loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


def run(work: Work[T]) -> T:
    """Wait for `work` from sync code. Ctrl-C cancels it."""
    future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def arun(work: Work[T]) -> T:
    """Await `work` from any event loop. Cancelling the caller cancels it."""
    caller = asyncio.get_running_loop()
    if caller is _loop():
        return await work

    async def away() -> T:
        _home.set(caller)
        return await work

    return await _run_on(_loop(), away())


async def at_home(work: Work[T]) -> T:
    """Await the caller's own code, such as its async client, on the loop that it called from."""
    return await _run_on(_home.get(), work)


def blocking(function: Callable[P, Work[T]]) -> Callable[P, T]:
    """The sync twin of an async function."""

    @functools.wraps(function, assigned=("__module__", "__doc__"))
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(function(*args, **kwargs))

    return twin


def bridged(function: Callable[P, Work[T]]) -> Callable[P, Work[T]]:
    """Make an async function run on finegrade's loop, whichever loop awaits it."""

    @functools.wraps(function)
    async def moved(*args: P.args, **kwargs: P.kwargs) -> T:
        return await arun(function(*args, **kwargs))

    return moved
