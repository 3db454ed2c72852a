"""How a model's name, the environment and a client select a back end."""

import asyncio
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from finegrade.backends import ENDPOINTS, add_endpoint, open_backend
from finegrade.backends.local import DEFAULT_MODEL
from finegrade.backends.target import resolve
from finegrade.errors import InputError, SetupError, TransientError
from finegrade.usage import Price, Usage
from tests.support.backends import DIRECT, KEY
from tests.support.providers import Answer, refusal

URL = "http://example.invalid/v1"
EVERYTHING = {"OPENAI_BASE_URL": URL, "DEEPSEEK_API_KEY": "d", "VERTEX_API_KEY": "v"}


@pytest.fixture
def environment(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def own_rows():
    saved = dict(ENDPOINTS)
    yield
    ENDPOINTS.clear()
    ENDPOINTS.update(saved)


@pytest.mark.parametrize(
    ("variables", "model", "expected"),
    [
        (EVERYTHING | {"FINEGRADE_MODEL": "vllm:q"}, None, ("vllm", "q", "")),
        (EVERYTHING | {"FINEGRADE_MODEL": "vllm:q"}, "r", ("vllm", "r", "")),
        (EVERYTHING | {"FINEGRADE_MODEL": "qwen3:8b"}, None, ("compatible", "qwen3:8b", "")),
        (EVERYTHING, None, ("compatible", "", "")),
        (EVERYTHING | {"OPENAI_BASE_URL": ""}, None, ("deepseek", "deepseek-flash", "d")),
        ({"VERTEX_API_KEY": "v\n"}, "g", ("vertex", "g", "v")),
        (EVERYTHING, "ollama:qwen3:8b", ("ollama", "qwen3:8b", "")),
        (EVERYTHING, "llama.cpp", ("llamacpp", "", "")),
        (
            EVERYTHING | {"OPENAI_BASE_URL": "https://api.deepseek.com/v1"},
            "x",
            ("deepseek", "x", "d"),
        ),
        (EVERYTHING | {"OPENAI_BASE_URL": "http://api.deepseek.com"}, "x", ("compatible", "x", "")),
    ],
)
def test_the_provider_the_model_and_the_key(environment, variables, model, expected):
    environment(variables)
    target = resolve(model)
    assert (target.endpoint.name, target.model, target.key) == expected


def test_the_embedded_engine_is_the_last_resort(environment):
    assert [resolve("."), resolve("local:gpt2")] == [".", "gpt2"]
    assert [resolve(None), resolve("org/model")] == [DEFAULT_MODEL, "org/model"]
    environment(EVERYTHING)
    assert resolve("local:org/model") == "org/model"


@pytest.mark.parametrize(
    ("provider", "given", "url"),
    [
        ("ollama", "box", "http://box:11434/v1"),
        ("ollama", "box:1234", "http://box:1234/v1"),
        ("azure", "https://me.example.invalid/", "https://me.example.invalid/openai/v1"),
    ],
)
def test_addresses_as_each_provider_writes_them(environment, provider, given, url):
    environment({ENDPOINTS[provider].url_variable: given, "AZURE_OPENAI_API_KEY": KEY})
    assert resolve(f"{provider}:m").url == url


@pytest.mark.parametrize(
    ("variables", "model", "advice"),
    [
        ({"OPENAI_API_KEY": KEY}, "anthropic:m", "ANTHROPIC_API_KEY"),
        ({"OPENAI_API_KEY": KEY}, "gpt-6-luna", "PROVIDER:MODEL"),
        ({"FINEGRADE_MODEL": "vlm:org/model"}, None, "PROVIDER:MODEL.*vllm"),
        ({}, "azure:m", "AZURE_OPENAI_ENDPOINT"),
        ({"TOGETHER_API_KEY": KEY}, "together", "together:MODEL"),
        ({"OPENAI_BASE_URL": "example.invalid:8000"}, None, "OPENAI_BASE_URL"),
        ({"OPENAI_BASE_URL": "http://example.invalid:port"}, None, "OPENAI_BASE_URL"),
        ({"DEEPSEEK_API_KEY": "sk-\u201c"}, None, "DEEPSEEK_API_KEY"),
    ],
)
def test_what_is_missing_is_named(environment, variables, model, advice):
    environment(variables)
    with pytest.raises(SetupError, match=advice):
        open_backend(model)


@pytest.mark.parametrize("arguments", [(3,), ("openai:m", object()), ("local:m", object())])
def test_wrong_arguments(arguments):
    with pytest.raises(InputError):
        open_backend(*arguments)


def test_the_same_settings_give_the_same_back_end(environment):
    environment({"OPENAI_BASE_URL": URL})
    first = open_backend("m")
    assert first is open_backend("compatible:m") is open_backend(first)
    assert first is not open_backend("n")
    environment({"OPENAI_API_KEY": KEY})
    assert first is not open_backend("m")


def test_opening_loads_no_sdk_and_a_fork_gets_connections_of_its_own(connect):
    connect("compatible")
    program = """
import os, sys
from finegrade import bridge
from finegrade.backends import Request, open_backend
first = open_backend()
assert not {"openai", "httpx2", "genai_prices"} & set(sys.modules)
request = Request("", ("hello",), "", 9)
bridge.run(first.complete(request))
if not os.fork():
    second = open_backend()
    os._exit(second is first or not bridge.run(second.complete(request)).text)
assert os.wait()[1] == 0 and "genai_prices" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True, timeout=120)


@pytest.mark.parametrize("provider", ["vllm", "deepseek", "anthropic", "vertex"])
async def test_no_other_providers_secret_is_sent(connect, server, environment, provider):
    others = ["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "GEMINI_API_KEY"]
    environment(dict.fromkeys(others, "foreign"))
    environment({"OPENAI_CUSTOM_HEADERS": "X-Gateway: foreign\nauthorization: foreign"})
    await connect(provider).complete(DIRECT)
    assert all(KEY in str(c.headers) and "foreign" not in str(c.headers) for c in server.calls)


@pytest.mark.parametrize(
    ("owner", "prefill"), [("llamacpp", True), ("vllm", True), ("sglang", True), ("me", None)]
)
async def test_a_server_is_asked_once_what_it_serves(server, environment, owner, prefill):
    models = [{"id": "q", "owned_by": owner, "max_model_len": 999}, {"id": "lora", "parent": "q"}]
    server.listing = Answer(200, {"data": models})
    environment({"OPENAI_BASE_URL": f"{server.url}/v1"})
    profile, *_ = await asyncio.gather(*(open_backend().profile() for _ in range(20)))
    assert (profile.name, profile.context, profile.prefill) == ("compatible:q", 999, prefill)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "listing",
    [refusal("no", 404), Answer(200, b"<html>"), Answer(200, {"data": [{"id": "a"}] * 2})],
)
async def test_a_server_that_does_not_tell_needs_a_name(server, environment, listing):
    server.listing = listing
    environment({"OPENAI_BASE_URL": f"{server.url}/v1"})
    assert (await open_backend("m").complete(DIRECT)).tokens
    with pytest.raises((SetupError, TransientError), match="FINEGRADE_MODEL"):
        await open_backend().profile()
    server.listing = Answer(200, {"data": [{"id": "late"}]})
    assert (await open_backend().profile()).name == "compatible:late"


def sdk_client(kind, url):
    import anthropic
    import openai
    from google import genai

    def gemini():
        retries = {"attempts": 3}
        return genai.Client(api_key=KEY, http_options={"base_url": url, "retry_options": retries})

    return {
        "openai": lambda: openai.OpenAI(base_url=f"{url}/v1", api_key=KEY),
        "openai async": lambda: openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY),
        "azure": lambda: openai.AzureOpenAI(azure_endpoint=url, api_key=KEY, api_version="1"),
        "anthropic": lambda: anthropic.Anthropic(base_url=url, api_key=KEY),
        "anthropic async": lambda: anthropic.AsyncAnthropic(base_url=url, api_key=KEY),
        "gemini": gemini,
        "gemini async": lambda: gemini().aio,
    }[kind]()


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        *(
            (sdk + mode, "m")
            for sdk in ("openai", "anthropic", "gemini")
            for mode in ("", " async")
        ),
        ("azure", "m"),
        ("openai", "openai-decisions"),
        ("gemini", "gemini-decisions"),
    ],
)
async def test_a_users_client_is_used_with_its_retries_off(server, kind, model):
    client = sdk_client(kind, server.url)
    backend = open_backend(model, client)
    assert backend is open_backend(model, client)
    assert "A" in (await backend.complete(DIRECT)).text
    server.rule = lambda call: refusal(f"{KEY} is busy", 503)
    with pytest.raises(TransientError, match=r"\[key\] is busy"):
        await backend.complete(DIRECT)
    assert len(server.asked) == 2


async def test_a_sync_client_runs_all_its_requests_at_once(server):
    everyone = threading.Barrier(64, timeout=60)

    def rule(call):
        everyone.wait()

    server.rule = rule
    backend = open_backend("m", sdk_client("openai", server.url))
    replies = await asyncio.gather(*(backend.complete(replace(DIRECT, seed=i)) for i in range(64)))
    assert all(reply.tokens for reply in replies)


async def test_an_async_client_stays_on_its_own_loop(server):
    import httpx2
    import openai

    loops = set()

    async def note(request):
        loops.add(asyncio.get_running_loop())

    http = httpx2.AsyncClient(event_hooks={"request": [note]})
    client = openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY, http_client=http)
    await open_backend(None, client).complete(DIRECT)
    assert loops == {asyncio.get_running_loop()}


async def test_a_row_added_in_python_does_not_inherit_a_key(server, environment, own_rows):
    environment({"DEEPSEEK_API_KEY": KEY})
    add_endpoint("mine", like="deepseek", url=server.url, top_logprobs=7, price=Price(1, 2))
    backend = open_backend("mine:m")
    await backend.complete(DIRECT)
    assert server.asked[0].body["top_logprobs"] == 7
    assert KEY not in str(server.asked[0].headers)
    assert (await backend.profile()).price(Usage(output_tokens=10**6)) == 2


async def test_rows_in_a_file(server, environment, tmp_path):
    path = tmp_path / "endpoints.toml"
    text = f'[vllm]\r\nurl = "{server.url}/v1"\r\ncontext = 123\r\nextra = {{top_k = 3}}\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    environment({"FINEGRADE_ENDPOINTS": str(path)})
    backend = open_backend("vllm")
    await backend.complete(DIRECT)
    assert backend is open_backend("vllm")
    assert ((await backend.profile()).context, server.asked[0].body["top_k"]) == (123, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a]\ncolour = 1", "colour"),
        ('[a]\ncontext = "big"', "context"),
        ("[a]\nconcurrency = 0", "concurrency"),
        ('[a]\nlike = "b"', "'b'"),
        ("a = 1", "heading"),
        ("[a", "Expected"),
    ],
)
def test_a_bad_file_of_rows_is_named_with_the_cause(environment, tmp_path, text, cause):
    path = tmp_path / "endpoints.toml"
    path.write_text(text)
    environment({"FINEGRADE_ENDPOINTS": str(path)})
    with pytest.raises(InputError, match=f"endpoints.toml.*{cause}"):
        open_backend("a:m")
