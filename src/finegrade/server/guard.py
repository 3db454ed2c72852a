"""Stands before every route: who may ask, how many at once, and for how long."""

import asyncio
import base64
import hmac
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from finegrade.server.payloads import error_response
from finegrade.server.settings import Settings

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-finegrade-key")


def key_in(value: str) -> str:
    """The key in a header's value: bare, a bearer token, or the password that a browser sends."""
    scheme, _, rest = value.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(rest).decode().partition(":")[2]
        except ValueError:
            return ""
    return rest.strip() if scheme.lower() == "bearer" else value


def keys_of(headers: Headers) -> list[str]:
    return [key_in(value) for name in KEY_HEADERS for value in headers.getlist(name)]


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self.working = 0
        self.too_large = f"A body may hold at most {settings.max_body:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await refusal(scope, receive, send)
        else:
            self.working += 1
            try:
                await self._until_client_leaves(scope, self._bounded(receive), send)
            finally:
                self.working -= 1

    def _refusal(self, scope: Scope) -> Response | None:
        settings, headers = self.settings, Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not settings.answers_to(_name_in(host)):
            return error_response(403, "This Host is not served. Name it with --allow-host.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return error_response(403, "Requests from other sites' pages are refused.")
        if scope["path"] != "/health" and not self._has_key(headers):
            challenge = {"www-authenticate": 'Basic realm="finegrade"'}
            return error_response(401, "Send this server's key as your API key.", challenge)
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > settings.max_body:
            return error_response(413, self.too_large)
        if scope["method"] == "POST" and self.working >= settings.max_requests:
            message = f"{self.working} requests are under way already. Try again shortly."
            return error_response(429, message, {"retry-after": "1"})
        return None

    def _has_key(self, headers: Headers) -> bool:
        key = self.settings.key.encode()
        return not key or any(hmac.compare_digest(key, k.encode()) for k in keys_of(headers))

    def _bounded(self, receive: Receive) -> Receive:
        """A body that is sent in chunks states no length."""
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self.settings.max_body:
                raise HTTPException(413, self.too_large)
            return message

        return counting

    async def _until_client_leaves(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A server lets a route run on after its client has gone, and so go on spending."""
        watchers: list[asyncio.Task[None]] = []

        async def watch() -> None:
            await receive()  # after the body, only a disconnect can come
            stay.reschedule(0)

        async def receiving() -> Message:
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                watchers.append(asyncio.create_task(watch()))
            return message

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                stop_watching()  # the end of the reply is reported as a disconnect too
            await send(message)

        def stop_watching() -> None:
            for watcher in watchers:
                watcher.cancel()

        try:
            async with asyncio.timeout(None) as stay:
                await self.app(scope, receiving, sending)
        except TimeoutError:
            if not stay.expired():
                raise
        finally:
            stop_watching()


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
