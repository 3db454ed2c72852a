"""The connection to one server, through an official SDK with its retries off."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from finegrade import bridge
from finegrade.backends.failures import broken_link, failure
from finegrade.backends.target import Target
from finegrade.errors import VerifierError


class Link:
    """Makes calls on the user's client or on one of its own, and raises finegrade's errors."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._answered = False

    @functools.cached_property
    def client(self) -> Any:
        from finegrade.backends.clients import make_client

        return make_client(self.target) if self.target.client is None else self.target.client

    async def send(self, path: str, body: object = None) -> bytes:
        """GET `path`, or POST `body` to it, with an openai or anthropic client."""
        from finegrade.backends.clients import NO_DEADLINE

        options: dict[str, Any] = {"max_retries": 0}
        is_async = inspect.iscoroutinefunction(self.client.post)
        if is_async:  # a thread cannot be cancelled, so it keeps the timeout that will free it
            options["timeout"] = NO_DEADLINE
        if self.target.endpoint.wire == "anthropic":
            options["follow_redirects"] = False  # its key is in a header that would follow too
        else:
            options |= {"follow_redirects": True, "security": {"bearer_auth": True}}  # no admin key
        method = self.client.get if body is None else functools.partial(self.client.post, body=body)
        raw: bytes = await self.call(lambda: method(path, cast_to=bytes, options=options), is_async)
        return raw

    async def call(self, method: Callable[[], Any], is_async: bool) -> Any:
        """The result of one of the client's methods, run where that client needs it to be."""
        try:
            if not is_async:
                result = await bridge.in_thread(method)
            elif self.target.client is None:
                result = await method()
            else:
                result = await bridge.at_home(method())
        except Exception as error:
            raise self._meaning(error) from None  # the SDK's own words may quote the key
        self._answered = True
        return result

    def _meaning(self, error: Exception) -> VerifierError:
        response: Any = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
        if response is None or not isinstance(status, int):
            return broken_link(self.target, error, self._answered)
        self._answered = True
        body = getattr(error, "details", None) or getattr(error, "body", None) or str(error)
        return failure(self.target, status, body, response.headers)
