import asyncio
import base64
import logging
import threading

import pytest
from starlette.responses import JSONResponse, RedirectResponse

from finegrade import InputError, Verifier
from finegrade.server import Settings, create_app
from tests.support.upstream import Upstream, running, wait_for

KEY, UPSTREAM_KEY, CLIENT_KEY = "server-key-0123456789", "upstream-key-0123456789", "c" * 30
CHAT = "/v1/chat/completions"
ASK = {"messages": [{"role": "user", "content": "Fix the bug."}]}


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": "::"},
        {"host": ""},
        {"host": "build-box"},
        {"key": "short"},
        {"n": 17},
        {"keepalive": 0},
        {"upstream": "localhost:8000"},
        {"upstream": "http://user:secret@localhost/v1"},
        {"upstream_key": "line\nbreak"},
    ],
)
def test_unsafe_or_wrong_settings_are_refused(settings):
    with pytest.raises(InputError) as error:
        Settings(**settings)
    assert "secret" not in str(error.value)


def test_it_will_not_be_its_own_verifier_or_upstream(monkeypatch):
    with pytest.raises(InputError, match="this server itself"):
        create_app(Verifier(), Settings(upstream="http://localhost:8700"))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:8700/v1")
    with pytest.raises(InputError, match="this server itself"):
        create_app(Verifier())


def test_off_loopback_it_answers_to_addresses_and_to_named_hosts_only():
    settings = Settings(host="0.0.0.0", key=KEY, allowed_hosts=("Judge.example",))
    names = ["192.0.2.1", "judge.example", "localhost", "other.example"]
    assert list(map(settings.answers_to, names)) == [True, True, True, False]
    assert KEY not in repr(settings)


def test_foreign_hosts_and_origins_are_refused(service):
    server = service()
    for host in ("other.example", "localhost.other.example", "a@localhost", "192.0.2.1", "["):
        assert server.http.get("/health", headers={"host": host}).status_code == 403
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert server.http.post(CHAT, json=ASK, headers={"origin": origin}).status_code == 403
    assert not server.upstream.requests
    for headers in ({"origin": server.url}, {"host": "localhost:1"}, {"host": "[::1]:1"}):
        assert server.http.get("/health", headers=headers).json() == {"status": "ok"}


def test_with_a_key_every_route_but_health_needs_it(service):
    http = service(key=KEY).http
    for route in ("/", "/requests", "/requests/x", "/openapi.json", "/v1/models", "/score", CHAT):
        assert http.get(route, headers={"x-api-key": KEY[:-1]}).status_code == 401
    assert http.get("/", headers={"authorization": b"Basic \xff"}).status_code == 401
    assert http.get("/health").status_code == 200
    basic = base64.b64encode(f"anyone:{KEY}".encode()).decode()
    for value in (f"Bearer {KEY}", f"Basic {basic}"):
        assert http.get("/requests", headers={"authorization": value}).status_code == 200


def test_the_servers_key_never_goes_upstream(service):
    proxy = service(key=KEY)
    proxy.http.post(CHAT, json=ASK, headers={"authorization": f"Bearer {KEY}"})
    proxy.http.post(CHAT, json=ASK, headers={"x-finegrade-key": KEY, "x-api-key": CLIENT_KEY})

    sent = [str(request.headers) for request, _ in proxy.upstream.requests]
    assert [CLIENT_KEY in headers for headers in sent] == [False] * 4 + [True] * 4
    assert KEY not in "".join(sent)


def test_the_upstreams_key_replaces_the_clients_and_is_not_quoted_back(service):
    async def fault(number, body):
        return JSONResponse({"error": {"message": f"Wrong key: {UPSTREAM_KEY}"}}, 401)

    proxy = service(upstream=Upstream(fault), upstream_key=UPSTREAM_KEY)
    for path, n in ((CHAT, "1"), ("/v1/messages", "2")):
        got = proxy.http.post(path, json=ASK, headers={"api-key": CLIENT_KEY, "x-finegrade-n": n})
        assert (got.status_code, got.json()["error"]["message"]) == (401, "Wrong key: [key]")

    chat, messages, _ = (request.headers for request, _ in proxy.upstream.requests)
    assert (chat["authorization"], messages["x-api-key"]) == (
        f"Bearer {UPSTREAM_KEY}",
        UPSTREAM_KEY,
    )
    assert CLIENT_KEY not in f"{chat}{messages}"


def test_keys_reach_no_log_and_no_page_even_from_inside_a_conversation(
    service, caplog, monkeypatch
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("SOME_API_KEY", "provider-key-0123456789")
    keys = [KEY, UPSTREAM_KEY, CLIENT_KEY, "provider-key-0123456789"]
    proxy = service(key=KEY, upstream_key=UPSTREAM_KEY)
    proxy.http.headers.update({"x-finegrade-key": KEY, "x-api-key": CLIENT_KEY})
    turns = [{"role": "user", "content": f"env prints {' '.join(keys)}"}]
    name = proxy.http.post(CHAT, json={"messages": turns}).headers["x-finegrade-id"]

    for route in ("/", "/requests", f"/requests/{name}", f"/requests/{name}.json"):
        page = proxy.http.get(route).text
        assert "env prints [key] [key] [key] [key]" in page
        assert not any(key in page + caplog.text for key in keys)
    assert f"{name} {CHAT} verified" in caplog.text


def test_a_request_cannot_move_the_upstream_and_a_redirect_is_not_followed(service):
    other = Upstream()
    with running(other) as elsewhere:

        async def fault(number, body):
            return RedirectResponse(elsewhere + CHAT)

        proxy = service(upstream=Upstream(fault))
        headers = {"x-forwarded-host": elsewhere, "x-finegrade-upstream": elsewhere}
        got = proxy.http.post(CHAT, json=ASK | {"base_url": elsewhere}, headers=headers)
    assert (got.status_code, len(proxy.upstream.requests), other.requests) == (502, 4, [])
    assert "location" not in got.headers


@pytest.mark.parametrize("path", [CHAT, "/score"])
def test_large_bodies_get_413_whether_or_not_they_state_their_size(service, path):
    http, kind = service(max_body=1000).http, {"content-type": "application/json"}
    for content in (b" " * 1001, iter([b" " * 600] * 3)):
        got = http.post(path, content=content, headers=kind)
        assert (got.status_code, got.json()["error"]["type"]) == (413, "request_too_large")


@pytest.mark.parametrize("path", [CHAT, "/score"])
def test_bodies_that_are_no_json_object_get_a_clear_error(service, path):
    server = service()
    for content in (b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000):
        got = server.http.post(path, content=content, headers={"content-type": "application/json"})
        assert got.status_code in (400, 422) and got.json()["error"]["message"]
    assert not server.upstream.requests


def test_a_full_queue_gets_429_until_there_is_room(service):
    released = threading.Event()

    async def fault(number, body):
        while not released.is_set():
            await asyncio.sleep(0.01)

    proxy = service(upstream=Upstream(fault), max_requests=1)
    first = threading.Thread(target=proxy.http.post, args=(CHAT,), kwargs={"json": ASK})
    first.start()
    wait_for(lambda: proxy.upstream.requests)
    refused, health = proxy.http.post(CHAT, json=ASK), proxy.http.get("/health")
    released.set()
    first.join()

    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert health.status_code == proxy.http.post(CHAT, json=ASK).status_code == 200
