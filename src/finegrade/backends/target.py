"""Which endpoint, address, key and model a model's name and the environment select."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from finegrade.backends.endpoints import Endpoint, current_endpoints
from finegrade.errors import InputError, SetupError

LOCAL = "local"
_SELECTED_BY = {
    "OPENAI_BASE_URL": "compatible",
    "DEEPSEEK_API_KEY": "deepseek",
    "VERTEX_API_KEY": "vertex",
}


@dataclass(frozen=True)
class Target:
    """All that it takes to reach a model. `model` is empty when the server is to be asked."""

    endpoint: Endpoint
    model: str
    url: str = field(repr=False)
    key: str = field(default="", repr=False)
    client: Any = field(default=None, repr=False)

    @property
    def address(self) -> str:
        """The URL without a password or a query, fit to be shown."""
        url = urlsplit(self.url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    @property
    def root(self) -> str:
        """Where a server keeps its own routes, beside the OpenAI-compatible ones."""
        return self.url.removesuffix("/v1")

    def redact(self, text: str) -> str:
        """`text` without this target's secrets, which servers like to quote."""
        for secret in (self.key, urlsplit(self.url).password):
            if secret and len(secret) >= 6:  # a placeholder such as "x" is in every message
                text = text.replace(secret, "[key]")
        return text


def resolve(model: str | None, client: Any = None) -> Target | str:
    """The target for `model`, or the name of an embedded model."""
    rows = current_endpoints()
    provider, name = _split(model or "", rows)
    if client is not None:
        if provider == LOCAL:
            raise InputError("The embedded engine takes no client. Leave out one or the other.")
        return _for_client(client, provider, name, rows)
    if not provider:
        provider, preset = _split(_variable("FINEGRADE_MODEL"), rows)
        name = name or preset
    provider = provider or next((p for v, p in _SELECTED_BY.items() if _variable(v)), "")
    if not provider and name and not _may_be_embedded(name):
        raise SetupError(
            f"{name!r} names no provider. Write PROVIDER:MODEL with one of "
            f"{', '.join(sorted([LOCAL, *rows]))}, or set OPENAI_BASE_URL to your server's address."
        )
    if provider in ("", LOCAL):
        from finegrade.backends.local import DEFAULT_MODEL

        return name or DEFAULT_MODEL
    row = rows[provider]
    url = _base_url(row)
    keys = row.key_variables
    if provider == "compatible":
        row = _row_at(url, rows) or row
        keys = (*row.key_variables, *keys)
    key = next(filter(None, map(_variable, keys)), "")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"The key in {' or '.join(keys)} holds a character that no key has.")
    elsewhere = row.url and url != row.url  # a gateway may hold the key itself
    cloud_login = row.vertex and _variable("GOOGLE_CLOUD_PROJECT")
    if row.hosted and keys and not (key or elsewhere or cloud_login):
        raise SetupError(f"There is no key for {row.name}. Set {' or '.join(keys)}.")
    return Target(row, _model(row, name), url, key)


def _may_be_embedded(name: str) -> bool:
    """A folder or `owner/model`. Any other is more likely a hosted model, or a misspelt prefix."""
    return os.path.isdir(os.path.expanduser(name)) or ("/" in name and ":" not in name)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _split(model: str, rows: Mapping[str, Endpoint]) -> tuple[str, str]:
    provider, _, name = model.strip().partition(":")
    provider = provider.replace("llama.cpp", "llamacpp")
    return (provider, name) if provider == LOCAL or provider in rows else ("", model.strip())


def _model(row: Endpoint, name: str) -> str:
    if row.hosted and not (name or row.default_model):
        raise SetupError(f"Name the model, as in {row.name}:MODEL.")
    return name or row.default_model


def _base_url(row: Endpoint) -> str:
    url = (_variable(row.url_variable) or row.url).rstrip("/")
    if row.wire == "ollama":  # OLLAMA_HOST may be a bare host
        if "://" not in url:
            url = f"http://{url}" if ":" in url.rpartition("]")[2] else f"http://{url}:11434"
        url = url.removesuffix("/v1") + "/v1"
    if url and row.url_variable == "AZURE_OPENAI_ENDPOINT":
        url = url.removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    setting = row.url_variable or f"the url of the endpoint '{row.name}'"
    raise SetupError(f"Set {setting} to the server's address, starting with http:// or https://.")


def _row_at(url: str, rows: Mapping[str, Endpoint]) -> Endpoint | None:
    """The hosted provider that lives at `url`, if it speaks the OpenAI format there."""
    origin = urlsplit(url)[:2]
    if origin[1].endswith(".openai.azure.com"):
        return rows["azure"]
    hosted = (row for row in rows.values() if row.hosted and row.wire == "chat")
    return next((row for row in hosted if urlsplit(row.url)[:2] == origin), None)


def _for_client(client: Any, provider: str, name: str, rows: Mapping[str, Endpoint]) -> Target:
    sdks = {kind.__module__.partition(".")[0] for kind in type(client).__mro__}
    holder = getattr(client, "_api_client", client)  # google-genai keeps its settings here
    url = str(getattr(client, "base_url", "")).rstrip("/")
    wires: tuple[str, ...]
    if "openai" in sdks:
        azure = any("Azure" in kind.__name__ for kind in type(client).__mro__)
        row = rows["azure"] if azure else _row_at(url, rows) or rows["compatible"]
        wires = ("chat", "ollama", "openai-decisions")
    elif "anthropic" in sdks:
        row, wires = rows["anthropic"], ("anthropic",)
    elif "google" in sdks and holder is not client:
        row, wires = rows["vertex" if holder.vertexai else "gemini"], ("gemini", "gemini-decisions")
        url = str(holder._http_options.base_url).rstrip("/")
    else:
        raise InputError(
            f"client must come from the openai, anthropic or google-genai package, not be a "
            f"{type(client).__name__}. Pass a back end of your own as model."
        )
    row = rows[provider] if provider else row
    if row.wire not in wires:
        raise InputError(f"{row.name} cannot be reached through a {type(client).__name__} client.")
    return Target(row, _model(row, name), url, getattr(holder, "api_key", None) or "", client)
