"""Sends a client's request upstream N times, and returns the best reply."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial, reduce

import httpx2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Send

from finegrade import bridge
from finegrade.errors import InputError
from finegrade.scheduler import gather
from finegrade.server.history import Entry, History
from finegrade.server.payloads import Json, decode, encode
from finegrade.server.proxy import chat, messages
from finegrade.server.proxy.conversation import NEXT_ACTION, Conversation, choose
from finegrade.server.proxy.delivery import Endpoint, deliver, verdict_headers
from finegrade.server.proxy.samples import Sample, added
from finegrade.server.proxy.upstream import Reply, Upstream
from finegrade.server.proxy.wire import Wire
from finegrade.server.settings import Settings
from finegrade.usage import Tally, Usage
from finegrade.verifier import Verifier
from finegrade.verifier.record import to_record

_CHORES = ("auxiliary", "compaction")  # Claude Code's titles and summaries are no agent's turn


class Proxy:
    def __init__(self, verifier: Verifier, settings: Settings, history: History) -> None:
        self.verifier, self.settings, self.history = verifier, settings, history
        self.upstream = Upstream(settings, verifier.options.timeout)

    def routes(self) -> list[Route]:
        endpoints = {
            "POST /v1/chat/completions": partial(self._answer, chat),
            "POST /v1/messages": partial(self._answer, messages),
            "POST /v1/messages/count_tokens": self._relay,
            "GET /v1/models": self._relay,
        }
        return [
            Route(route.split()[1], Endpoint(handler), methods=route.split()[:1])
            for route, handler in endpoints.items()
        ]

    async def _relay(self, request: Request, send: Send, entry: Entry | None = None) -> None:
        outgoing = self.upstream.prepare(request, await request.body())
        async with self.upstream.relay(outgoing) as response:
            if entry:
                entry.status, entry.generation = "relayed", Usage(calls=1, dollars=None)
                response.headers.update(verdict_headers(entry))
            await response(request.scope, request.receive, send)

    async def _answer(self, wire: Wire, request: Request, send: Send) -> None:
        body = _parse(await request.body())
        n = self._count(request, body)
        with self.history.follow(request) as entry:
            if n == 1:
                await self._relay(request, send, entry)
                return
            pause = self.settings.keepalive if body.get("stream") else None
            best = self._best(wire, request, body, n, entry)
            await deliver(best, entry, request, send, pause, wire.KEEPALIVE)

    def _count(self, request: Request, body: Json) -> int:
        """A client that asks for several choices wants them all, so it gets its one request."""
        is_chore = request.headers.get("x-claude-code-request-class") in _CHORES
        asked = request.headers.get("x-finegrade-n", str(self.settings.n))
        if not (asked.isdecimal() and len(asked) < 9 and 1 <= int(asked) <= self.settings.max_n):
            raise HTTPException(400, f"X-Finegrade-N must be from 1 to {self.settings.max_n}.")
        return 1 if is_chore or body.get("n") not in (None, 1) else int(asked)

    async def _best(self, wire: Wire, request: Request, body: Json, n: int, entry: Entry) -> Reply:
        draw = partial(self._draw, wire, n, entry)
        own, metered = await request.body(), wire.metered(body)
        drawn = await draw(self.upstream.prepare(request, encode(metered) if metered else own))
        if metered and all(isinstance(d, Reply) and d.status in (400, 422) for d in drawn):
            metered = None  # the fault may be ours: not every server knows the added field
            drawn = await draw(self.upstream.prepare(request, own))
        samples = [one for one in drawn if isinstance(one, Sample)]
        failures = [one for one in drawn if isinstance(one, Reply)]
        if not samples:
            entry.status = "failed"
            entry.reason = f"no usable reply upstream (status {failures[0].status})"
            return failures[0]
        best = await self._choose(request, body, samples, entry)
        if failures and entry.record:
            entry.record["warnings"].append(f"{len(failures)} of {n} samples failed.")
        if metered:
            reply = best.unmetered()
        elif self.settings.own_usage:
            reply = best.reply
        else:
            others = [sample.counts for sample in samples if sample is not best]
            counts = [best.counts, *others, wire.write_usage(entry.verification)]
            reply = best.billed(reduce(added, counts))
        return replace(reply, headers=reply.headers | {"x-finegrade-samples": str(len(samples))})

    def _draw(
        self, wire: Wire, n: int, entry: Entry, outgoing: httpx2.Request
    ) -> Awaitable[list[Sample | Reply]]:
        """A sample for each reply that is usable, and the reply itself for each that is not."""

        async def one() -> Sample | Reply:
            reply = await self.upstream.fetch(outgoing)
            try:
                sample = Sample.read(wire, reply)
            except InputError:
                entry.generation += Usage(calls=1, dollars=None)
                return reply
            entry.generation += sample.usage
            return sample

        return gather(one() for _ in range(n))

    async def _choose(
        self, request: Request, body: Json, samples: list[Sample], entry: Entry
    ) -> Sample:
        """Whatever goes wrong here, the client gets an answer that has been paid for."""
        actions, tally = [sample.action for sample in samples], Tally()
        try:
            conversation = Conversation.read(body)
            thread = request.headers.get("x-finegrade-conversation", conversation.id)
            entry.note(title=conversation.title, conversation=thread)
            entry.turn = conversation.turn
            setup = self.verifier.setup(criteria=self.verifier.options.criteria or NEXT_ACTION)
            async with asyncio.timeout(self.settings.verify_timeout):
                selection = await bridge.arun(choose(setup, conversation, actions, tally))
        except Exception as error:
            late = f"the verifier took over {self.settings.verify_timeout:g} s"
            reason = late if isinstance(error, TimeoutError) else str(error) or repr(error)
            entry.note(status="unverified", reason=reason)
            return next((sample for sample in samples if sample.action), samples[0])
        finally:
            entry.verification = tally.total
        entry.record, entry.reward = to_record(selection), selection.rewards[selection.index]
        if selection.readings:
            entry.status = "verified"
        elif len(samples) > 1 and len(set(actions)) == 1:
            entry.status = "unanimous"
        else:
            entry.status, entry.reason = "unverified", "only one sample was usable"
        return samples[selection.index]


def _parse(raw: bytes) -> Json:
    try:
        body = decode(raw)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, "The body is not JSON, or is nested too deeply.") from error
    if not isinstance(body, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return body
