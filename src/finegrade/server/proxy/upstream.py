"""The one server that the proxy talks to, and which headers cross in each direction."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx2
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from finegrade.server.guard import KEY_HEADERS, key_in
from finegrade.server.payloads import error_response, redacted
from finegrade.server.settings import Settings

MAX_REPLY_BYTES = 64 * 2**20
_PER_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"}
_PER_HOP |= {"content-length", "proxy-authorization", "proxy-authenticate"}
# An idempotency key would turn the N samples into N copies of one.
_NOT_SENT = _PER_HOP | {"host", "accept-encoding", "cookie", "origin", "referer", "idempotency-key"}
_NOT_SENT_PREFIXES = ("x-finegrade-", "x-forwarded-", "forwarded")
_NOT_RETURNED = _PER_HOP | {"content-encoding", "date", "server", "set-cookie", "alt-svc"}
_NOT_RETURNED_PREFIXES = ("x-finegrade-", "access-control-", "location")


@dataclass(frozen=True)
class Reply:
    """A whole reply of the upstream's, or the error that stands in for one."""

    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def streamed(self) -> bool:
        return self.headers.get("content-type", "").startswith("text/event-stream")

    @classmethod
    def failure(cls, status: int, message: str) -> "Reply":
        body = bytes(error_response(status, message).body)
        return cls(status, {"content-type": "application/json"}, body)

    def response(self) -> Response:
        return Response(self.body, self.status, self.headers)


class Upstream:
    def __init__(self, settings: Settings, timeout: float) -> None:
        self.settings, self.timeout = settings, timeout
        self.client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(timeout, connect=20),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64),
        )

    async def close(self) -> None:
        await self.client.aclose()

    def prepare(self, request: Request, body: bytes) -> httpx2.Request:
        """The client's request, addressed to the upstream."""
        path, base = request.scope["path"], self.settings.upstream.rstrip("/")
        is_messages = path.startswith("/v1/messages") or "anthropic-version" in request.headers
        if urlsplit(base).path and not is_messages:  # each format's SDKs read a base URL their way
            url = base + path.removeprefix("/v1")
        else:
            url = base.removesuffix("/v1") + path
        headers = [item for item in request.headers.items() if self._crosses(*item)]
        if key := self.settings.upstream_key:
            headers += [("x-api-key", key) if is_messages else ("authorization", f"Bearer {key}")]
        raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        query = [pair for pair in request.query_params.multi_items() if not self._is_ours(pair[1])]
        return httpx2.Request(
            request.method, url, params=tuple(query) or None, headers=raw, content=body
        )

    async def fetch(self, request: httpx2.Request) -> Reply:
        try:
            async with asyncio.timeout(self.timeout):
                async with aclosing(await self.client.send(request, stream=True)) as response:
                    return await self._read(response)
        except (httpx2.HTTPError, TimeoutError) as error:
            return _unreached(error)

    @asynccontextmanager
    async def relay(self, request: httpx2.Request) -> AsyncIterator[Response]:
        """The reply, to be passed on piece by piece as it arrives."""
        try:
            response = await self.client.send(request, stream=True)
        except httpx2.HTTPError as error:
            yield _unreached(error).response()
            return
        async with aclosing(response):
            if response.is_success:
                yield StreamingResponse(response.aiter_bytes(), 200, _returned(response))
                return
            try:
                reply = await self._read(response)
            except httpx2.HTTPError as error:
                reply = _unreached(error)
            yield reply.response()

    async def _read(self, response: httpx2.Response) -> Reply:
        if 300 <= response.status_code < 400:
            return Reply.failure(502, "The upstream redirects. Give --upstream its final address.")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                return Reply.failure(502, f"The upstream sent over {MAX_REPLY_BYTES:,} bytes.")
        quoted = [] if response.is_success else [self.settings.upstream_key]
        return Reply(response.status_code, _returned(response), redacted(bytes(body), quoted))

    def _crosses(self, name: str, value: str) -> bool:
        if name in KEY_HEADERS and (self.settings.upstream_key or self._is_ours(key_in(value))):
            return False
        return name not in _NOT_SENT and not name.startswith(_NOT_SENT_PREFIXES)

    def _is_ours(self, key: str) -> bool:
        return bool(key) and key == self.settings.key


def _returned(response: httpx2.Response) -> dict[str, str]:
    pairs = ((n.decode("latin-1").lower(), v.decode("latin-1")) for n, v in response.headers.raw)
    return {
        name: value
        for name, value in pairs
        if name not in _NOT_RETURNED and not name.startswith(_NOT_RETURNED_PREFIXES)
    }


def _unreached(error: Exception) -> Reply:
    """Only the error's kind is told, since its text may quote a header."""
    late = isinstance(error, TimeoutError | httpx2.TimeoutException)
    return Reply.failure(504 if late else 502, f"The upstream failed: {type(error).__name__}.")
