"""Sends a client's request upstream N times, and returns the best reply."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import httpx2
from starlette.requests import Request

from finegrade import bridge
from finegrade.errors import InputError
from finegrade.scheduler import gather
from finegrade.server.history import Entry
from finegrade.server.payloads import Json, encode
from finegrade.server.proxy.conversation import NEXT_ACTION, Conversation, choose
from finegrade.server.proxy.samples import Sample, added
from finegrade.server.proxy.upstream import Reply, Upstream
from finegrade.server.proxy.wire import Wire
from finegrade.usage import Tally, Usage
from finegrade.verifier import Verifier
from finegrade.verifier.record import to_record

_SENT_S = 0.25  # by now the requests are out, and reading a long conversation delays nothing


@dataclass
class Turn:
    """One request of a client's. What becomes of it is written into `entry`."""

    verifier: Verifier
    upstream: Upstream
    wire: Wire
    request: Request
    body: Json
    entry: Entry

    async def best_of(self, n: int) -> Reply:
        own, metered = await self.request.body(), self.wire.metered(self.body)
        drawn = await self._draw(n, encode(metered) if metered else own)
        if metered and all(isinstance(d, Reply) and d.status in (400, 422) for d in drawn):
            metered = None  # the fault may be ours: not every server knows the added field
            drawn = await self._draw(n, own)
        samples = [one for one in drawn if isinstance(one, Sample)]
        failures = [one for one in drawn if isinstance(one, Reply)]
        if not samples:
            self.entry.note(status="failed", reason=f"upstream status {failures[0].status}")
            return failures[0]
        best = await self._choose(samples)
        if failures and self.entry.record:
            self.entry.record["warnings"].append(f"{len(failures)} of {n} samples failed.")
        reply = best.unmetered() if metered else self._billed(best, samples)
        return replace(reply, headers=reply.headers | {"x-finegrade-samples": str(len(samples))})

    @cached_property
    def _conversation(self) -> Conversation:
        conversation = Conversation.read(self.body)
        name = self.request.headers.get("x-finegrade-conversation", conversation.id)
        self.entry.note(title=conversation.title, conversation=name)
        self.entry.turn = conversation.turn
        return conversation

    def _read_ahead(self) -> None:
        with suppress(InputError):  # it is raised again when the conversation is needed
            _ = self._conversation

    async def _draw(self, n: int, body: bytes) -> list[Sample | Reply]:
        """A sample for each reply that is usable, and the reply itself for each that is not."""
        outgoing = self.upstream.prepare(self.request, body)
        reading = asyncio.get_running_loop().call_later(_SENT_S, self._read_ahead)
        try:
            return await gather(self._sample(outgoing) for _ in range(n))
        finally:
            reading.cancel()

    async def _sample(self, outgoing: httpx2.Request) -> Sample | Reply:
        self.entry.generation += Usage(calls=1, dollars=None)
        reply = await self.upstream.fetch(outgoing)
        try:
            sample = Sample.read(self.wire, reply)
        except InputError:
            return reply
        self.entry.generation += sample.usage
        return sample

    async def _choose(self, samples: list[Sample]) -> Sample:
        """Whatever goes wrong here, the client gets an answer that has been paid for."""
        entry, limit = self.entry, self.upstream.settings.verify_timeout
        actions, tally = [sample.action for sample in samples], Tally()
        try:
            setup = self.verifier.setup(criteria=self.verifier.options.criteria or NEXT_ACTION)
            async with asyncio.timeout(limit):
                selection = await bridge.arun(choose(setup, self._conversation, actions, tally))
        except Exception as error:
            late = f"the verifier took over {limit:g} s"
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
            entry.note(status="unverified", reason="only one sample was usable")
        return samples[selection.index]

    def _billed(self, best: Sample, samples: list[Sample]) -> Reply:
        if self.upstream.settings.own_usage:
            return best.reply
        others = [sample.counts for sample in samples if sample is not best]
        verifying = self.wire.write_usage(self.entry.verification)
        return best.billed(reduce(added, [best.counts, *others, verifying]))
