import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from finegrade.backends.wires import chat
from tests.support import chromium, llama
from tests.support.chat_server import ChatServer

pytest_plugins = ["tests.support.command"]

# torch's threads spin by default, which slows training a hundredfold while a core is taken.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A shell starts a background job with Ctrl-C ignored, and the tests' programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SETTING_PREFIXES = (
    "FINEGRADE_",
    "ANTHROPIC_",
    "AZURE_OPENAI_",
    "GEMINI_",
    "GOOGLE_",
    "OLLAMA_",
    "OPENAI_",
    "VERTEX_",
)
SETTING_SUFFIXES = ("_API_KEY", "_BASE_URL")


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys, settings or cached readings. Models stay cached."""
    for name in list(os.environ):
        if name.startswith(SETTING_PREFIXES) or name.endswith(SETTING_SUFFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FINEGRADE_CACHE", str(tmp_path_factory.mktemp("cache") / "cache.sqlite"))


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    with llama.serve(tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url


@pytest.fixture
def llama_server(llama_url, monkeypatch):
    """The base URL of a real llama-server that serves `tests.support.llama.MODEL`."""
    usual = chat.body
    monkeypatch.setattr(chat, "body", lambda plan: usual(plan) | llama.repeatable(plan.request))
    return llama_url


@pytest.fixture(scope="session")
def chromium_endpoint():
    with chromium.serve() as endpoint:
        yield endpoint


@pytest.fixture
def browser(chromium_endpoint):
    """A Playwright `Browser` on the session's one Chromium, for tests that are not async.

    Playwright's sync API holds the thread's event loop, so it is attached for one test at a time.
    """
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        attached = playwright.chromium.connect_over_cdp(chromium_endpoint)
        yield attached
        attached.close()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout. Skips the test where there is none."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("../shared/data is absent")
    return path


@pytest.fixture
def chat_server(monkeypatch):
    """Starts a `ChatServer` and points the environment at it. Retries are quick."""
    monkeypatch.setattr("finegrade.scheduler.line.FIRST_DELAY_S", 0.001)
    with ExitStack() as stack:

        def start(*arguments, **keywords):
            server = stack.enter_context(ChatServer(*arguments, **keywords))
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            return server

        yield start
