from contextlib import ExitStack
from dataclasses import dataclass

import httpx2
import pytest

from finegrade import Verifier
from finegrade.server import Settings, create_app
from finegrade.testing import ScriptedVerifier
from tests.support.upstream import Upstream, quality, running


@dataclass
class Service:
    url: str
    http: httpx2.Client
    model: object
    upstream: Upstream

    def requests(self):
        return self.http.get("/requests").json()


@pytest.fixture
def service(monkeypatch):
    """Starts the real server, with a scripted verifier and a scripted upstream."""
    monkeypatch.setattr("finegrade.scheduler.line.FIRST_DELAY_S", 0.001)
    with ExitStack() as stack:

        def start(model=None, upstream=None, options=(), **settings):
            model, upstream = model or ScriptedVerifier(quality), upstream or Upstream()
            base = upstream if isinstance(upstream, str) else stack.enter_context(running(upstream))
            app = create_app(Verifier(model, **dict(options)), Settings(upstream=base, **settings))
            url = stack.enter_context(running(app))
            http = stack.enter_context(httpx2.Client(base_url=url, timeout=120, verify=False))
            return Service(url, http, model, upstream)

        yield start
