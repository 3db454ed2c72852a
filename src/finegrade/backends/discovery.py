"""Asks a server that users run themselves what it is and what it serves."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from finegrade.backends.endpoints import Endpoint, current_endpoints
from finegrade.backends.failures import UnreachableError, decode
from finegrade.backends.link import Link
from finegrade.errors import SetupError, TransientError, VerifierError

_SECONDS = 10.0
_ATTEMPTS = 5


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
    if entry is None:
        return Served(endpoint, name)
    meta = entry.meta or {}
    context = endpoint.context or entry.max_model_len or entry.context_length or meta.get("n_ctx")
    weights = f"{entry.root or entry.id} {meta.get('size', '')}".strip()
    return Served(replace(endpoint, context=context), name or entry.id, weights)


async def _list(link: Link) -> list[_Model]:
    _ = link.client  # importing its SDK is no part of the deadline
    for attempt in range(1 if link.target.model else _ATTEMPTS):
        await asyncio.sleep(0.25 * (2**attempt - 1))
        try:
            async with asyncio.timeout(_SECONDS):
                return decode(await link.send("/models"), _Listing).data or []
        except UnreachableError:
            raise
        except (TransientError, TimeoutError) as error:
            cause = str(error) or f"no reply in {_SECONDS:.0f} s"
        except VerifierError as error:
            cause = str(error)
            break
    if link.target.model:
        return []
    raise SetupError(
        f"{link.target.address} did not list its models, so name one with model=, --model or "
        f"FINEGRADE_MODEL. {cause}"
    )
