"""What all callers of one back end share: its limit, its cached prefixes and its work in flight."""

import asyncio
import functools
import os
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from finegrade.backends.protocol import Backend

_PREFIXES_KEPT = 4096


class Limiter:
    """Bounds the requests in flight. A rate limit halves the bound, and successes restore it."""

    def __init__(self) -> None:
        self.share = 1.0  # of the caller's ceiling
        self.successes = 0
        self._active = 0
        self._resume_at = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self, ceiling: int) -> AsyncIterator[None]:
        async with self._queue:
            while True:
                if (pause := self._resume_at - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                elif self._active >= max(1, int(self.share * ceiling)):
                    self._freed.clear()
                    await self._freed.wait()
                else:
                    break
        self._active += 1
        try:
            yield
            self.successes += 1
            self.share = min(1.0, self.share + 0.25 / ceiling)
        finally:
            self._active -= 1
            self._freed.set()

    def back_off(self, seconds: float) -> None:
        """Pause everyone. Refusals that arrive during the pause are the same event."""
        now = time.monotonic()
        if now >= self._resume_at:
            self.share /= 2
        self._resume_at = max(self._resume_at, now + seconds)


@dataclass
class _Prefix:
    turns: asyncio.Semaphore
    to_go: int


class Prefixes:
    """A provider caches a prefix only once a request with it has ended, so the rest wait."""

    def __init__(self) -> None:
        self._known: OrderedDict[int, _Prefix] = OrderedDict()

    @asynccontextmanager
    async def turn(self, key: int, warmups: int) -> AsyncIterator[None]:
        prefix = self._known.pop(key, None) or _Prefix(asyncio.Semaphore(warmups), warmups)
        self._known[key] = prefix
        if len(self._known) > _PREFIXES_KEPT:
            self._known.popitem(last=False)
        await prefix.turns.acquire()
        if prefix.to_go <= 0:
            prefix.turns.release()
            yield
            return
        try:
            yield
        except BaseException:
            prefix.turns.release()
            raise
        prefix.to_go -= 1
        if prefix.to_go <= 0:
            prefix.turns.release()


class Merger:
    """Lets equal work that is asked for at the same time run once."""

    def __init__(self) -> None:
        self._running: dict[bytes, asyncio.Future[bytes | None]] = {}

    async def once(self, key: bytes, work: Callable[[], Awaitable[bytes]]) -> tuple[bytes, bool]:
        """The result, and whether it was another caller's. A failure stays with its own caller."""
        while running := self._running.get(key):
            if (theirs := await asyncio.shield(running)) is not None:
                return theirs, True
        result = None
        self._running[key] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.sleep(0)  # lets the rest of a wave join, even if `work` never waits
            result = await work()
            return result, False
        finally:
            self._running.pop(key).set_result(result)


class Traffic:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.limiter, self.prefixes, self.merger = Limiter(), Prefixes(), Merger()


@dataclass(frozen=True)
class _Identity:
    """Makes any back end a cache key, hashable or not."""

    backend: Backend

    def __hash__(self) -> int:
        return id(self.backend)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.backend is self.backend


def traffic_to(backend: Backend) -> Traffic:
    return _traffic(_Identity(backend), os.getpid())


@functools.lru_cache(maxsize=64)
def _traffic(identity: _Identity, process: int) -> Traffic:
    return Traffic(identity.backend)
