"""Asks a server that users run themselves what it is and what it serves."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec

from finegrade.backends.endpoints import Endpoint, current_endpoints
from finegrade.backends.failures import UnreachableError, decode
from finegrade.backends.link import Link
from finegrade.errors import SetupError, TransientError, VerifierError

T = TypeVar("T")

_SECONDS = 10.0
_OLLAMA_CONTEXT = 16384


@dataclass(frozen=True)
class Served:
    """A model, the row that fits its server, and what tells its weights from others'."""

    endpoint: Endpoint
    model: str
    weights: str = ""


class _Model(msgspec.Struct):
    id: str
    owned_by: str | None = None
    parent: str | None = None
    root: str | None = None
    max_model_len: int | None = None
    context_length: int | None = None
    meta: dict[str, Any] | None = None


class _Card(msgspec.Struct):
    model_info: dict[str, Any] = msgspec.field(default_factory=dict)
    parameters: str = ""
    capabilities: list[str] | None = None
    modified_at: str = ""


class _Listing(msgspec.Struct):
    data: list[_Model] | None


async def discover(link: Link) -> Served:
    """What `link` leads to. A server that lists no models still works when one is named."""
    endpoint, name = link.target.endpoint, link.target.model
    redirected = endpoint.name == "openai" and link.target.url != endpoint.url
    if endpoint.hosted and not redirected:
        return Served(endpoint, name)
    models = await _list(link)
    entry = next((m for m in models if m.id in (name, f"{name}:latest")), None)
    bases = [m for m in models if not m.parent]
    if not name and len(bases) != 1:
        raise SetupError(
            f"{link.target.address} serves {len(bases)} models. Name one with model=, --model or "
            f"FINEGRADE_MODEL: {', '.join(m.id for m in bases[:20])}"
        )
    if entry is None and len(bases) == 1:
        entry = bases[0]  # llama.cpp answers to any name
    if endpoint.name in ("compatible", "openai"):
        owners = {m.owned_by for m in models if m.owned_by}
        endpoint = next((r for r in current_endpoints().values() if r.owned_by in owners), endpoint)
    if endpoint.wire == "ollama":
        return await _ollama(link, endpoint, name or bases[0].id)
    if entry is None:
        return Served(endpoint, name)
    meta = entry.meta or {}
    context = endpoint.context or entry.max_model_len or entry.context_length or meta.get("n_ctx")
    weights = f"{entry.root or entry.id} {meta.get('size', '')}".strip()
    return Served(replace(endpoint, context=context), name or entry.id, weights)


async def _ollama(link: Link, endpoint: Endpoint, name: str) -> Served:
    """Ollama's own default context may be as small as 4K, so each request asks for one."""
    try:
        card = await _ask(link, _Card, f"{link.target.root}/api/show", {"model": name})
    except SetupError:
        if link.target.endpoint.wire == "ollama":
            raise
        return Served(link.target.endpoint, name)  # a gateway may pass only the OpenAI routes
    trained = [n for key, n in card.model_info.items() if key.endswith(".context_length")]
    chosen = re.search(r"num_ctx\s+(\d+)", card.parameters)
    context = endpoint.context or min([int(chosen[1]) if chosen else _OLLAMA_CONTEXT, *trained[:1]])
    images = card.capabilities is None or "vision" in card.capabilities
    return Served(replace(endpoint, context=context, images=images), name, card.modified_at)


async def _list(link: Link) -> list[_Model]:
    try:
        return (await _ask(link, _Listing, "/models")).data or []
    except UnreachableError:
        raise
    except VerifierError as error:
        if link.target.model:
            return []
        raise (TransientError if isinstance(error, TransientError) else SetupError)(
            f"{link.target.address} did not list its models, so name one with model=, --model "
            f"or FINEGRADE_MODEL. {error}"
        ) from None


async def _ask(link: Link, shape: type[T], path: str, body: object = None) -> T:
    try:
        async with asyncio.timeout(_SECONDS):
            return decode(await link.send(path, body), shape)
    except TimeoutError:
        raise TransientError(f"{link.target.address} gave no reply in {_SECONDS:g} s.") from None
