"""The proxy's routes: which requests are sampled N times, and which are only relayed."""

from functools import partial

import httpx2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Send

from finegrade.server.history import Entry, History
from finegrade.server.payloads import Json, decode
from finegrade.server.proxy import chat, messages
from finegrade.server.proxy.delivery import Endpoint, Handler, deliver, verdict_headers
from finegrade.server.proxy.pipeline import Turn
from finegrade.server.proxy.upstream import Upstream
from finegrade.server.proxy.wire import Wire
from finegrade.server.settings import Settings
from finegrade.trajectories.limits import check_depth
from finegrade.usage import Usage
from finegrade.verifier import Verifier

_CHORES = ("auxiliary", "compaction")  # Claude Code's titles and summaries are no agent's turn


class Proxy:
    def __init__(self, verifier: Verifier, settings: Settings, history: History) -> None:
        self.verifier, self.settings, self.history = verifier, settings, history
        self.upstream = Upstream(settings, verifier.options.timeout)

    def routes(self) -> list[Route]:
        endpoints: dict[str, Handler] = {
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
            try:
                await response(request.scope, request.receive, send)
            except httpx2.HTTPError:  # left unfinished, the reply breaks off for the client too
                if entry:
                    entry.note(status="failed", reason="the upstream's reply broke off")

    async def _answer(self, wire: Wire, request: Request, send: Send) -> None:
        body = _parse(await request.body())
        n = self._count(request, body)
        with self.history.follow(request) as entry:
            if n == 1:
                await self._relay(request, send, entry)
                return
            pause = self.settings.keepalive if body.get("stream") else None
            turn = Turn(self.verifier, self.upstream, wire, request, body, entry)
            await deliver(turn.best_of(n), entry, request, send, pause, wire.KEEPALIVE)

    def _count(self, request: Request, body: Json) -> int:
        """A client that asks for several choices wants them all, so it gets its one request."""
        is_chore = request.headers.get("x-claude-code-request-class") in _CHORES
        asked = request.headers.get("x-finegrade-n", str(self.settings.n))
        if not (asked.isdecimal() and len(asked) < 9 and 1 <= int(asked) <= self.settings.max_n):
            raise HTTPException(400, f"X-Finegrade-N must be from 1 to {self.settings.max_n}.")
        return 1 if is_chore or body.get("n") not in (None, 1) else int(asked)


def _parse(raw: bytes) -> Json:
    try:
        check_depth(body := decode(raw))
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, "The body is not JSON, or is nested too deeply.") from error
    if not isinstance(body, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return body
