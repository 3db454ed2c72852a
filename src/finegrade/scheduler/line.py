"""One caller's line to a back end: it sends each request until it succeeds, and pays for it."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TypeVar

from finegrade.backends.protocol import Profile, Reply, Request
from finegrade.content import estimate_tokens
from finegrade.errors import (
    AdaptedError,
    BudgetError,
    RateLimitError,
    RequestError,
    TransientError,
    VerifierError,
)
from finegrade.scheduler.budget import Allowance
from finegrade.scheduler.cache import Cache
from finegrade.scheduler.traffic import Traffic
from finegrade.usage import USAGE, Tally, Usage

T = TypeVar("T")

MAX_FAILURES = 8
MAX_ATTEMPTS = 40  # also counts the refusals that are no sign of a broken server
FIRST_DELAY_S, LONGEST_DELAY_S = 0.1, 5.0
LONGEST_PAUSE_S = 300
CACHEABLE_TOKENS = 1024  # providers cache no shorter prefix
_TEMPLATE_TOKENS, _LARGEST_IMAGE_TOKENS = 100, 6000
_meter: ContextVar[Tally | None] = ContextVar("meter", default=None)


@dataclass(frozen=True)
class Line:
    traffic: Traffic
    tally: Tally = field(default_factory=Tally)
    cache: Cache | None = None
    allowance: Allowance | None = None
    timeout: float = 600
    max_workers: int | None = None
    price: Callable[[Usage], float] | None = None

    async def profile(self) -> Profile:
        """The back end's profile, with this caller's price and limit in it."""
        profile = await self._persist(self.traffic.backend.profile)
        return replace(
            profile,
            price=self.price or profile.price,
            concurrency=self.max_workers or profile.concurrency,
        )

    async def send(self, request: Request) -> Reply:
        profile = await self.profile()
        turn: AbstractAsyncContextManager[None] = nullcontext()
        if profile.warmups and estimate_tokens(request.shared) >= CACHEABLE_TOKENS:
            prefix = hash((request.system, request.shared))
            turn = self.traffic.prefixes.turn(prefix, profile.warmups)
        async with turn:
            return await self._persist(lambda: self._attempt(request, profile))

    async def remember(self, key: bytes, work: Callable[[], Awaitable[bytes]]) -> bytes:
        """The result of `work`, unless the cache has it or someone is already making it."""
        result = self.cache.get(key) if self.cache else None
        free = result is not None
        if result is None:
            result, free = await self.traffic.merger.once(key, work)
            if self.cache:
                self.cache.put(key, result)
        if free:
            self._count(Usage(cache_hits=1))
        return result

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        limiter, failures = self.traffic.limiter, 0
        for _ in range(MAX_ATTEMPTS):
            successes = limiter.successes
            delay = min(LONGEST_DELAY_S, FIRST_DELAY_S * 2**failures) * random.uniform(0.5, 1)
            try:
                return await attempt()
            except AdaptedError as error:
                cause: TransientError = error
            except RateLimitError as error:
                cause = error
                if (error.retry_after or 0) > LONGEST_PAUSE_S:
                    raise RequestError(f"{error} (retry in {error.retry_after:.0f} s)") from error
                limiter.back_off(max(delay, error.retry_after or 0))
                failures += limiter.successes == successes  # while others get through, so will we
            except TransientError as error:
                cause = error
                failures += 1
                if failures < MAX_FAILURES:
                    await asyncio.sleep(delay)
            except BudgetError as error:
                if not failures:
                    raise
                raise RequestError(f"{cause} ({error})") from error
            if failures == MAX_FAILURES:
                break
        raise RequestError(f"{cause} (gave up after repeated attempts)") from cause

    async def _attempt(self, request: Request, profile: Profile) -> Reply:
        async with self.traffic.limiter.slot(profile.concurrency):
            used = worst = Usage()
            if self.allowance:  # a refusal may have shown since that the model needs more room
                used = worst = _worst_case(request, await self.profile())
                await self.allowance.reserve(worst)
            reported = Usage(calls=1)
            try:
                async with asyncio.timeout(None if profile.embedded else self.timeout):
                    reply = await self.traffic.backend.complete(request)
                reported = _bill(reply.usage, profile)
                used = reported if reported.tokens else worst
                return reply
            except TimeoutError as error:
                raise TransientError(f"no reply within {self.timeout:g} s") from error
            except VerifierError as error:
                if type(error) is not TransientError:  # a plain refusal, which costs nothing
                    used = reported
                raise
            finally:
                # A request that was dropped midway, or came back with no usage, may be billed.
                if self.allowance:
                    self.allowance.settle(worst, used)
                self._count(reported)

    def _count(self, usage: Usage) -> None:
        self.tally.add(usage)
        USAGE.add(usage)
        if meter := _meter.get():
            meter.add(usage)


@contextmanager
def metered() -> Iterator[Tally]:
    """Counts what the block spends, on any line, and nothing that other tasks spend meanwhile."""
    meter = Tally()
    token = _meter.set(meter)
    try:
        yield meter
    finally:
        _meter.reset(token)


def _bill(usage: Usage, profile: Profile) -> Usage:
    return replace(usage, calls=1, dollars=profile.price(usage) if profile.price else None)


def _worst_case(request: Request, profile: Profile) -> Usage:
    """No tokenizer makes more than one token of a byte."""
    sizes = (
        len(p.encode()) if isinstance(p, str) else _LARGEST_IMAGE_TOKENS for p in request.parts
    )
    prompt = _TEMPLATE_TOKENS + sum(sizes)
    reply = request.max_tokens + profile.extra_output
    bills = (
        _bill(Usage(input_tokens=prompt, cache_write_tokens=written, output_tokens=reply), profile)
        for written in (prompt, 0)  # a cache write may cost more than plain input, or less
    )
    return max(bills, key=lambda bill: bill.dollars or 0)


async def gather(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first error cancels the rest, so that spending stops."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
