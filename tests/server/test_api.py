import base64
import io

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, example, given, settings
from PIL import Image
from schemathesis.specs.openapi.checks import positive_data_acceptance

from finegrade import SetupError
from finegrade.testing import ScriptedVerifier
from tests.support.upstream import Upstream, completion, running

RUN = [{"role": "user", "content": "Fix it."}, completion(0, "pytest")["choices"][0]["message"]]
SCORE = {"problem": "p", "candidate": "a"}


def near(value):
    return pytest.approx(value, abs=0.01)


def png():
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_the_four_calls(service):
    def post(route, **body):
        return http.post(route, json=body).json()

    http = service().http
    assert post("/score", candidate=RUN)["value"] == near(0.9)
    assert post("/compare", problem="p", a="ls", b="pytest")["rewards"] == near([0.2, 0.9])
    chosen = post("/select", problem="p", candidates=["ls", RUN, "pwd"], pivots=1, evidence=True)
    assert (chosen["index"], chosen["strategy"]) == (1, "pivot")
    assert len(chosen["readings"]) == chosen["usage"]["calls"]
    curve = post("/track", problem="p", steps=["ls", "pwd", "pytest"], checkpoint_steps=[1, 3])
    assert (curve["steps"], curve["scores"]) == ([1, 3], near([0.2, 0.9]))
    assert post("/track", steps=RUN)["final"] == near(0.9)


def test_a_missing_content_type_and_a_wrong_route_get_advice(service):
    http = service().http
    form = {"content-type": "application/x-www-form-urlencoded"}  # what `curl -d` sends
    got = http.post("/score", content='{"problem": "p", "candidate": "a"}', headers=form)
    assert (got.status_code, "Content-Type: application/json" in got.text) == (400, True)
    got = http.post("/chat/completions", json={})
    assert (got.status_code, "/v1/chat/completions" in got.text) == (404, True)


def test_requests_share_one_cache(service, tmp_path):
    server = service(options={"cache": tmp_path / "cache"})
    first, second = (server.http.post("/score", json=SCORE).json()["usage"] for _ in range(2))
    assert (first["calls"], second["calls"], second["cache_hits"]) == (1, 0, 1)


def test_inline_images_reach_the_verifier(service):
    server, uri = service(), f"data:image/png;base64,{base64.b64encode(png()).decode()}"
    body = {"problem": "p", "images": [uri], "candidate": {"text": "a", "images": [uri, uri]}}
    assert server.http.post("/score", json=body).status_code == 200
    assert sum(not isinstance(part, str) for part in server.model.requests[0].shared) == 3


def test_a_request_reads_no_file_fetches_no_url_and_names_no_model(service, tmp_path):
    (rubric := tmp_path / "rubric.md").write_text("## Criteria\n\n### Private\n\nHidden words.\n")
    (picture := tmp_path / "picture.png").write_bytes(png())
    server, other = service(), Upstream()
    with running(other) as url:
        refused = [
            {"criteria": str(rubric)},
            {"criteria": [str(rubric)]},
            *({"images": [source]} for source in (str(picture), url, picture.as_uri())),
            *({"candidate": {"images": [source]}} for source in (str(picture), url)),
            *({name: url} for name in ("model", "scorer", "auditor", "client", "cache", "budget")),
            {"calibration": str(rubric)},
        ]
        for fields in refused:
            assert server.http.post("/score", json=SCORE | fields).status_code == 422, fields
        assert not server.model.requests

        links = [{"type": "image_url", "image_url": {"url": u}} for u in (url, str(picture))]
        for candidate in (str(rubric), [{"role": "assistant", "content": links}]):
            assert server.http.post("/score", json=SCORE | {"candidate": candidate}).is_success
        assert server.http.post("/track", json={"problem": "p", "steps": [str(picture)]}).is_success
    parts = [part for request in server.model.requests for part in request.parts]
    assert all(isinstance(part, str) and "Hidden" not in part for part in parts)
    assert not other.requests


@pytest.mark.parametrize(
    "fields",
    [
        {"candidates": ["a"] * 65},
        {"n_evaluations": 17},
        {"effort": 5},
        {"candidates": ["a"] * 64, "n_evaluations": 16},
        {"criteria": [f"Criterion {number}." for number in range(20_000)]},
    ],
)
def test_the_work_of_one_request_is_bounded(service, fields):
    server = service()
    got = server.http.post("/select", json={"problem": "p", "candidates": ["a", "b"]} | fields)
    assert (got.status_code, server.model.requests) == (422, [])


def test_a_long_run_needs_checkpoints(service):
    http, body = service().http, {"problem": "p", "steps": ["ls"] * 1001}
    assert http.post("/track", json=body).status_code == 422
    assert http.post("/track", json=body | {"checkpoint_steps": [1001]}).status_code == 200


def test_a_verifier_that_fails_gives_502_and_no_number(service):
    def broken(text):
        raise SetupError("no balance")

    got = service(ScriptedVerifier(broken)).http.post("/score", json=SCORE)
    assert (got.status_code, got.json()["error"]["message"]) == (502, "no balance")


def test_the_history_is_bounded_in_entries_and_in_bytes(service, monkeypatch):
    monkeypatch.setattr("finegrade.server.history.MAX_ENTRIES", 3)
    monkeypatch.setattr("finegrade.server.history.MAX_BYTES", 50_000)
    server = service()
    for number in range(5):
        server.http.post("/score", json=SCORE | {"problem": f"task {number}"})
    assert [entry["title"] for entry in server.requests()] == ["task 4", "task 3", "task 2"]
    for _ in range(3):
        server.http.post("/score", json=SCORE | {"candidate": "a" * 10_000})
    assert len(server.requests()) == 2


@pytest.mark.parametrize(
    ("route", "plain"),
    [
        ("/score", {"candidate": "a"}),
        ("/compare", {"a": "a", "b": "bb"}),
        ("/select", {"candidates": ["a", "bb", ""]}),
        ("/track", {"steps": ["a", "bb"]}),
    ],
)
def test_the_api_keeps_to_its_description(service, route, plain):
    server = service(ScriptedVerifier(lambda text: len(text) % 10 / 10))
    operation = schemathesis.openapi.from_url(f"{server.url}/openapi.json")[route]["POST"]
    modes = schemathesis.GenerationMode
    statuses = set()

    @example(operation.Case(body=plain, media_type="application/json"))
    @settings(
        max_examples=30,
        derandomize=True,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy() | operation.as_strategy(generation_mode=modes.NEGATIVE))
    def check(case):
        if isinstance(case.body, dict):
            case.body.setdefault("problem", "p")  # without it, few would get far
        # No schema can say which texts are scales or rubrics, so a valid body may get 422.
        statuses.add(case.call_and_validate(excluded_checks=[positive_data_acceptance]).status_code)

    check()
    assert {200, 422} <= statuses
