"""One event loop, on a thread of its own, runs all of finegrade's work.

Sync callers, notebooks and any number of other event loops therefore share one set of
connections, one rate limit and one embedded engine.
"""

import asyncio
import functools
import io
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from typing import Any, ParamSpec, TypeVar

from finegrade.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
Work = Coroutine[Any, Any, T]

_THREAD = "finegrade-loop"
_home: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("home", default=None)
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork loses the thread
_lock = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
        return _loops[os.getpid()]


def submit(work: Work[T], home: asyncio.AbstractEventLoop | None = None) -> Future[T]:
    """Start `work`. `home` is the caller's loop, if that loop will stay free to run code."""

    def start() -> Future[T]:
        _home.set(home)
        return asyncio.run_coroutine_threadsafe(work, _loop())

    return copy_context().run(start)


def run(work: Work[T]) -> T:
    """Wait for `work` from sync code. Ctrl-C cancels it."""
    if threading.current_thread().name == _THREAD:
        work.close()
        raise InputError("A back end's own code must await finegrade's async calls, not block.")
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()


async def arun(work: Work[T]) -> T:
    """Await `work` from any event loop. Cancelling the caller cancels it."""
    caller = asyncio.get_running_loop()
    return await (work if caller is _loop() else asyncio.wrap_future(submit(work, caller)))


async def at_home(work: Work[T]) -> T:
    """Await the caller's own code, such as its async client, on the loop that it called from."""
    home = _home.get()
    return await (
        asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, home)) if home else work
    )


def in_thread(method: Callable[[], T]) -> asyncio.Future[T]:
    """Run the caller's sync code. A pool would queue it behind hung calls, and hold up the exit."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(method())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=work, name="finegrade-caller", daemon=True).start()
    return asyncio.wrap_future(future)


def drained(argument: Any) -> Any:
    """An iterator as a list. On the loop, the caller's generator would hold up all other work."""
    lazy = isinstance(argument, Iterator) and not isinstance(argument, io.IOBase)
    return list(argument) if lazy else argument


def _call(function: Callable[..., Work[T]], /, *args: Any, **kwargs: Any) -> Work[T]:
    return function(*map(drained, args), **{name: drained(v) for name, v in kwargs.items()})


def blocking(function: Callable[P, Work[T]]) -> Callable[P, T]:
    """The sync twin of an async function."""

    @functools.wraps(function, assigned=("__module__", "__doc__"))
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return run(_call(function, *args, **kwargs))

    return twin


def bridged(function: Callable[P, Work[T]]) -> Callable[P, Work[T]]:
    """Make an async function run on finegrade's loop, whichever loop awaits it."""

    @functools.wraps(function)
    async def moved(*args: P.args, **kwargs: P.kwargs) -> T:
        return await arun(_call(function, *args, **kwargs))

    return moved
