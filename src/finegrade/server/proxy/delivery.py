"""Gets the chosen reply to the client, and keeps a stream alive until there is one."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from finegrade.bridge import Work
from finegrade.server.history import Entry
from finegrade.server.proxy.samples import as_events
from finegrade.server.proxy.upstream import Reply

Handler = Callable[[Request, Send], Awaitable[None]]


@dataclass(frozen=True)
class Endpoint:
    """A route that sends its own reply, and so holds its resources until the last byte is out."""

    handler: Handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.handler(Request(scope, receive), send)


def verdict_headers(entry: Entry) -> dict[str, str]:
    headers = {"x-finegrade-id": entry.id, "x-finegrade-status": entry.status}
    if entry.status not in ("pending", "relayed"):
        headers["x-finegrade-generation-tokens"] = str(entry.generation.tokens)
        headers["x-finegrade-verification-tokens"] = str(entry.verification.tokens)
    if entry.reward is not None:
        headers["x-finegrade-reward"] = f"{entry.reward:.4f}"
    return headers


async def deliver(
    work: Work[Reply], entry: Entry, request: Request, send: Send, pause: float | None, ping: bytes
) -> None:
    """Headers wait for one `pause`, so that a quick reply has its true status and verdict in them.

    After that the stream begins, and the verdict comes in comments ahead of the reply.
    """

    async def write(body: bytes, more: bool = True) -> None:
        await send({"type": "http.response.body", "body": body, "more_body": more})

    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task], timeout=pause)
        if task.done():
            response = task.result().response()
            response.headers.update(verdict_headers(entry))
            await response(request.scope, request.receive, send)
            return
        unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
        head = StreamingResponse((), 200, verdict_headers(entry) | unbuffered, "text/event-stream")
        await send({"type": "http.response.start", "status": 200, "headers": head.raw_headers})
        while not task.done():
            await write(ping)
            await asyncio.wait([task], timeout=pause)
        verdict = "".join(f": {name}: {value}\n" for name, value in verdict_headers(entry).items())
        await write(f"{verdict}\n".encode() + as_events(task.result()), more=False)
    finally:
        if task.cancel():
            await asyncio.wait([task])  # it records what it spent as it unwinds
