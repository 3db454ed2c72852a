import pytest

from finegrade.backends import ENDPOINTS, open_backend, registry
from tests.support.backends import KEY
from tests.support.providers import ProviderServer


@pytest.fixture
def server(monkeypatch):
    # A later server may get the same port, and must not inherit what was learned of this one.
    monkeypatch.setattr(registry, "_open", [])
    with ProviderServer() as running:
        yield running


@pytest.fixture
def connect(server, monkeypatch):
    """Opens a provider, with its own variables pointed at the loopback server."""

    def opened(provider, model=None):
        row = ENDPOINTS[provider]
        bare = row.wire.startswith(("anthropic", "gemini")) or provider.startswith("deepseek")
        monkeypatch.setenv(row.url_variable, server.url if bare else f"{server.url}/v1")
        monkeypatch.setenv(row.key_variables[0], KEY)
        return open_backend(f"{provider}:{model or row.default_model or 'm'}")

    return opened
