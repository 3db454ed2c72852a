"""Builds each provider's official client, with the key of that provider and no other."""

import os
import ssl
from typing import Any

import httpx2

from finegrade.backends.endpoints import VERTEX_URL
from finegrade.backends.target import Target
from finegrade.errors import needs_extra

NO_DEADLINE = httpx2.Timeout(None, connect=20.0)  # the scheduler keeps the total deadline
_NO_KEY = "none"  # given no key at all, an SDK would take one from the environment


def make_client(target: Target) -> Any:
    """An async client for `target`."""
    sdk = target.endpoint.wire.removesuffix("-decisions")
    return {"anthropic": _anthropic, "gemini": _gemini}.get(sdk, _openai)(target)


def _connections(target: Target) -> httpx2.AsyncClient:
    # Loading certificates takes 50 ms, which plain HTTP can do without. The context that
    # stands in for them trusts nobody.
    return httpx2.AsyncClient(
        verify=target.url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        timeout=NO_DEADLINE,
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
    )


def _openai(target: Target) -> Any:
    import openai

    key = target.key or _NO_KEY
    headers: dict[str, Any] = {}
    if target.endpoint.url_variable != "OPENAI_BASE_URL":
        # The SDK would send OpenAI's account and gateway headers to any other provider.
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = ["OpenAI-Organization", "OpenAI-Project", *(h.partition(":")[0] for h in custom)]
        headers = {name.strip(): openai.omit for name in names} | {"Authorization": f"Bearer {key}"}
    return openai.AsyncOpenAI(
        base_url=target.url, api_key=key, default_headers=headers, http_client=_connections(target)
    )


def _anthropic(target: Target) -> Any:
    with needs_extra("anthropic", "An Anthropic model"):
        import anthropic

    return anthropic.AsyncAnthropic(
        base_url=target.url, api_key=target.key or _NO_KEY, http_client=_connections(target)
    )


def _gemini(target: Target) -> Any:
    with needs_extra("gemini", "A Gemini model"):
        from google import genai

    row = target.endpoint
    project = os.environ.get("GOOGLE_CLOUD_PROJECT")
    login: dict[str, Any] = {"api_key": target.key or _NO_KEY}
    if row.vertex and project and not target.key:
        login = {"project": project, "location": os.environ.get("GOOGLE_CLOUD_LOCATION", "global")}
    options = genai.types.HttpOptions(
        base_url=None if target.url == VERTEX_URL else target.url,  # the SDK knows each region's
        httpx_async_client=_connections(target),
    )
    return genai.Client(vertexai=row.vertex, http_options=options, **login).aio
