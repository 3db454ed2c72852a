"""The back end for every model behind HTTP."""

import asyncio
import importlib
from dataclasses import replace

from finegrade.backends.discovery import Served, discover
from finegrade.backends.failures import TEXT_ONLY, RefusalError
from finegrade.backends.learner import Learner
from finegrade.backends.link import Link
from finegrade.backends.plan import extra_output, has_images, make_plan
from finegrade.backends.prices import look_up
from finegrade.backends.protocol import Profile, Reply, Request
from finegrade.backends.target import Target
from finegrade.bridge import bridged
from finegrade.errors import AdaptedError, InputError


class RemoteBackend:
    """Plans each request from its endpoint's row and what the server has refused so far."""

    def __init__(self, target: Target) -> None:
        self._link = Link(target)
        self._learner = Learner()
        self._meeting: asyncio.Task[tuple[Served, Profile]] | None = None

    def __repr__(self) -> str:
        target = self._link.target
        return f"<RemoteBackend {target.endpoint.name}:{target.model} at {target.address}>"

    @bridged
    async def profile(self) -> Profile:
        served, profile = await self._meet()
        known = self._learner.known
        return replace(
            profile,
            prefill=False if "prefill" in known.refused else profile.prefill,
            logprobs=profile.logprobs and "logprobs" not in known.refused,
            extra_output=extra_output(served.endpoint, known),
        )

    @bridged
    async def complete(self, request: Request) -> Reply:
        served, profile = await self._meet()
        if has_images(request) and not served.endpoint.images:
            raise InputError(f"{profile.name}: {TEXT_ONLY}")
        known = self._learner.known
        plan = make_plan(served.endpoint, served.model, request, self._learner.quirks(request))
        module = "named" if plan.named_tokens else served.endpoint.wire.rpartition("-")[2]
        wire = importlib.import_module(f"finegrade.backends.wires.{module}")
        try:
            reply: Reply = await wire.complete(self._link, plan)
        except RefusalError as refusal:
            if self._learner.refused(request, plan, known, refusal.reason):
                raise AdaptedError(str(refusal)) from None
            raise
        self._learner.accepted(request, plan, known, reply)
        return reply

    async def _meet(self) -> tuple[Served, Profile]:
        """All callers share one look at the server, and its failure; the next one looks again."""
        task = self._meeting
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._meeting = asyncio.create_task(self._look())
            task.add_done_callback(lambda t: t.cancelled() or t.exception())  # callers may be gone
        return task.result() if task.done() else await asyncio.shield(task)

    async def _look(self) -> tuple[Served, Profile]:
        target = self._link.target
        _ = self._link.client  # a missing extra shows before any work starts
        served = await discover(self._link)
        row = served.endpoint
        listing = look_up(row, served.model)
        settings = row.wire, row.extra, row.thinking_off, row.thinking_on, row.top_logprobs
        return served, Profile(
            name=f"{target.endpoint.name}:{served.model}",
            identity=f"{target.address} {served.weights} {settings}",
            context=listing.context,
            logprobs=row.top_logprobs > 0,
            prefill=row.decides or row.prefill,
            exact=row.decides,
            writes=not row.decides,
            warmups=row.warmups,
            concurrency=row.concurrency,
            price=listing.price,
        )
