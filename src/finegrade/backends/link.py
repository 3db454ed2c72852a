"""The connection to one server, through an official SDK with its retries and deadline off."""

import asyncio
import functools
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec

from finegrade import bridge
from finegrade.backends.failures import broken_link, failure
from finegrade.backends.target import Target
from finegrade.errors import VerifierError, needs_extra

_CONNECT_SECONDS = 20.0
_THREADS = 1024  # started only as they are needed; the scheduler sets the real limit


class Link:
    """Makes calls on the user's client or on one of its own, and raises finegrade's errors."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._answered = False
        self._threads = ThreadPoolExecutor(_THREADS, "finegrade-client")

    @functools.cached_property
    def client(self) -> Any:
        if self.target.client is not None:
            return self.target.client
        sdk = self.target.endpoint.wire.removesuffix("-decisions")
        return {"anthropic": _anthropic, "gemini": _gemini}.get(sdk, _openai)(self.target)

    async def send(self, path: str, body: object = None) -> bytes:
        """GET `path`, or POST `body` to it, with an openai or anthropic client."""
        import httpx2

        options = {
            "max_retries": 0,
            # A thread cannot be cancelled, so only its client's own timeout ever frees it.
            **({"timeout": httpx2.Timeout(None, connect=_CONNECT_SECONDS)} if self._async else {}),
            "follow_redirects": self.target.endpoint.wire != "anthropic",  # x-api-key would follow
        }
        if self.target.endpoint.wire != "anthropic":
            options["security"] = {"bearer_auth": True}  # never an admin key
        method = self.client.get if body is None else functools.partial(self.client.post, body=body)
        raw: bytes = await self.call(
            functools.partial(method, path, cast_to=bytes, options=options), self._async
        )
        return raw

    @functools.cached_property
    def _async(self) -> bool:
        return inspect.iscoroutinefunction(self.client.post)

    async def call(self, method: Callable[[], Any], is_async: bool) -> Any:
        """The result of one of the client's methods, run where that client needs it to be."""
        try:
            if not is_async:
                result = await asyncio.get_running_loop().run_in_executor(self._threads, method)
            elif self.target.client is None:
                result = await method()
            else:
                result = await bridge.at_home(method())
        except Exception as error:
            # The SDK's error holds the request, and with it the key.
            raise self._meaning(error) from None
        self._answered = True
        return result

    def _meaning(self, error: Exception) -> VerifierError:
        response = getattr(error, "response", None)
        status = getattr(response, "status_code", None)
        if response is None or status is None or status < 300:
            return broken_link(self.target, error, self._answered)
        self._answered = True
        try:
            body = msgspec.json.decode(response.text)
        except msgspec.DecodeError:
            body = response.text
        return failure(self.target, status, body, response.headers)


def _http_client(target: Target) -> Any:
    # Loading the trusted certificates takes 50 ms, which plain HTTP can do without. An empty
    # context trusts nobody, so it is never less safe.
    import ssl

    import httpx2

    verify = target.url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.AsyncClient(
        verify=verify,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
    )


def _openai(target: Target) -> Any:
    import openai

    key = target.key or "none"
    headers: dict[str, Any] = {}
    if target.endpoint.url_variable != "OPENAI_BASE_URL":
        # The SDK would send OpenAI's account and gateway headers to any other provider.
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = ["OpenAI-Organization", "OpenAI-Project", *(h.partition(":")[0] for h in custom)]
        headers = {name.strip(): openai.omit for name in names} | {"Authorization": f"Bearer {key}"}
    return openai.AsyncOpenAI(
        base_url=target.url, api_key=key, default_headers=headers, http_client=_http_client(target)
    )


def _anthropic(target: Target) -> Any:
    with needs_extra("anthropic", "An Anthropic model"):
        import anthropic

    return anthropic.AsyncAnthropic(
        base_url=target.url, api_key=target.key or "none", http_client=_http_client(target)
    )


def _gemini(target: Target) -> Any:
    raise NotImplementedError
