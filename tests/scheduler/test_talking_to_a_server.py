"""Servers that refuse, fail and stall, met over real HTTP."""

import asyncio
import itertools
import random
import threading
import time

import msgspec
import pytest

import finegrade
from finegrade.scheduler.traffic import Limiter
from tests.support.chat_server import HANG, RESET, TRICKLE, Raw, random_faults, refusal

QUALITY = {"poor": 0.1, "fair": 0.5, "good": 0.9}
POOL = list(QUALITY)


def first(count, outcome):
    numbers = itertools.count()
    return lambda body, reply: outcome if next(numbers) < count else None


def refusing_prefill(body, reply):
    if "continue_final_message" in body or body["messages"][-1]["role"] == "assistant":
        return refusal(400, "Bad request")
    return None


@pytest.mark.parametrize("settings", [{"fault": refusing_prefill}, {"prefill": False}])
def test_without_prefill_the_written_tags_are_read(chat_server, settings):
    chat_server(QUALITY, **settings)
    result = finegrade.compare("A task.", "poor", "good", reasoning=False)
    assert tuple(result) == pytest.approx((0.1, 0.9))
    assert result.readout == "logprobs"


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (lambda body: body["top_logprobs"] > 5, "top_logprobs must be at most 5"),
        (lambda body: "max_tokens" in body, "'max_tokens' is not supported with this model"),
        (lambda body: "temperature" in body, "Unsupported parameter: 'temperature'"),
        (lambda body: "n" in body or "stop" in body, "Unsupported parameter"),
    ],
)
def test_a_refused_field_is_dropped_once_and_for_all(chat_server, refused, message):
    server = chat_server(QUALITY, lambda body, _: refusal(400, message) if refused(body) else None)
    assert finegrade.score("A task.", "good").value == pytest.approx(0.9)
    assert finegrade.select("A task.", POOL).index == 2
    assert sum(map(refused, server.requests)) <= 1


def test_null_logprobs_mean_sampling_and_one_warning(chat_server):
    chat_server(QUALITY, lambda body, reply: reply["choices"][0].update(logprobs=None))
    result = finegrade.select("A task.", POOL)
    assert (result.index, result.readout, len(result.warnings)) == (2, "sampling", 1)
    assert "no token probabilities" in result.warnings[0]


def test_retry_after_pauses_everyone(chat_server):
    arrivals = []
    limited = first(1, refusal(429, "slow down", Retry_After="1"))
    chat_server(QUALITY, lambda *exchange: arrivals.append(time.monotonic()) or limited(*exchange))
    assert finegrade.select("A task.", POOL, max_workers=1).index == 2
    assert arrivals[1] - arrivals[0] >= 1


async def test_concurrency_backs_off_and_recovers():
    limiter, active, peaks = Limiter(), 0, []

    async def work():
        nonlocal active
        async with limiter.slot(16):
            active += 1
            peaks.append(active)
            await asyncio.sleep(0.01)
            active -= 1

    for _ in range(3):  # refusals of one burst halve the bound once
        limiter.back_off(0.2)
    assert limiter.share == 0.5
    await asyncio.gather(*(work() for _ in range(400)))
    assert max(peaks[:10]) <= 9
    assert max(peaks) == 16


@pytest.mark.parametrize(
    "failure",
    [refusal(500, "oops"), refusal(200, "upstream died"), Raw(200, b'{"choi'), RESET],
    ids=["500", "error in 200", "garbled", "reset"],
)
def test_half_the_calls_failing_gives_the_same_answer(chat_server, failure):
    chat_server(QUALITY)
    clean = finegrade.select("A task.", POOL)
    tries = {}

    def every_other(body, reply):
        prompt = str(body["messages"])
        return failure if next(tries.setdefault(prompt, itertools.count())) % 2 == 0 else None

    chat_server(QUALITY, every_other)
    result = finegrade.select("A task.", POOL)
    assert (result.scores, result.warnings) == (clean.scores, [])
    assert result.usage.calls == 2 * clean.usage.calls


@pytest.mark.parametrize("strategy", ["adaptive", "pivot", "round-robin", "pointwise"])
@pytest.mark.parametrize("status", [429, 500])
def test_when_every_call_fails_there_is_no_result(chat_server, strategy, status):
    chat_server(QUALITY, lambda body, reply: refusal(status, "out of order"))
    with pytest.raises(finegrade.VerifierError, match="out of order"):
        finegrade.select("A task.", POOL[:2], strategy=strategy, n_evaluations=1)


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (401, "bad key", "OPENAI_API_KEY"),
        (402, "pay up", "no balance"),
        (404, "model not found", "FINEGRADE_MODEL"),
    ],
)
def test_a_hopeless_failure_stops_a_batch_at_once(chat_server, status, message, advice):
    server = chat_server(QUALITY, lambda body, reply: refusal(status, message))
    tasks = ((f"Task {number}", POOL) for number in range(1000))
    with pytest.raises(finegrade.SetupError, match=advice):
        list(finegrade.select_many(tasks, max_workers=1))
    assert len(server.requests) <= 6


@pytest.mark.parametrize("stall", [HANG, TRICKLE])
def test_a_request_that_never_ends_is_sent_again(chat_server, stall):
    server = chat_server(QUALITY, first(1, stall))
    assert finegrade.score("A task.", "good", timeout=1).value == pytest.approx(0.9)
    assert len(server.requests) >= 2


def overflowing(body, reply):
    if (used := reply["usage"]["prompt_tokens"]) > 8000:
        return refusal(400, f"maximum context length is 8000 tokens, but you requested {used}")
    return None


def cutting_silently(body, reply):
    if reply["usage"]["prompt_tokens"] > 8000:
        reply["usage"]["prompt_tokens"] = 4000
        reply["choices"][0]["message"]["content"] = "Nonsense."


@pytest.mark.parametrize("fault", [overflowing, cutting_silently])
def test_a_prompt_past_the_context_is_fitted_and_reported(chat_server, fault):
    chat_server(lambda text: QUALITY[text.split()[-1]], fault)
    log = "".join(f"step {number} went by\n" for number in range(4000))
    result = finegrade.compare("A task.", log + "poor", log + "good")
    assert tuple(result) == pytest.approx((0.1, 0.9))
    assert all(r.cut > 100_000 and len(r.prompt) <= 32_500 for r in result.readings)
    assert "cut" in result.warnings[0]


def test_a_task_that_fills_the_context_is_an_error(chat_server):
    chat_server(QUALITY, overflowing)
    with pytest.raises(finegrade.UnjudgedError, match="longer context"):
        finegrade.score("word " * 10_000, "good")


def test_a_key_goes_only_to_its_own_provider(chat_server, monkeypatch, caplog):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deepseek-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "own-secret-key")
    echo = refusal(400, "flagged for own-secret-key")
    server = chat_server(QUALITY, first(1, echo))
    result = finegrade.select("A task.", POOL, strategy="round-robin")
    assert "deepseek-secret" not in str(server.requests)
    assert "flagged" in result.warnings[0]
    assert "secret" not in msgspec.json.encode(finegrade.to_record(result)).decode() + caplog.text


async def test_cancelling_stops_requests_and_keeps_finished_readings(chat_server, tmp_path):
    stalled, numbers = threading.Event(), itertools.count()
    server = chat_server(
        QUALITY, lambda *_: (stalled.set() or HANG) if next(numbers) == 2 else None
    )
    options = {"strategy": "round-robin", "max_workers": 1, "cache": tmp_path / "cache.db"}
    call = asyncio.create_task(finegrade.aselect("A task.", POOL, **options))
    await asyncio.to_thread(stalled.wait, 30)
    call.cancel()
    await asyncio.sleep(0.3)
    assert len(server.requests) == 3
    usage = (await finegrade.aselect("A task.", POOL, **options)).usage
    assert (usage.cache_hits, usage.calls) == (2, 4)


def test_random_faults_give_no_wrong_winner_and_no_cached_failure(chat_server, tmp_path):
    rng = random.Random(0)
    tasks = [(f"Task {n}", [f"{q / 10}" for q in rng.sample(range(11), 4)]) for n in range(15)]
    server = chat_server(float, random_faults(rng, 0.2))
    options = {"cache": tmp_path / "cache.db", "timeout": 1}
    winners = [max(candidates, key=float) for _, candidates in tasks]
    assert [result.best for result in finegrade.select_many(tasks, **options)] == winners
    server.fault = None
    for result in finegrade.select_many(tasks, **options):
        for reading in result.readings:
            truth = [float(result.candidates[slot]) for slot in reading.slots]
            assert reading.scores == pytest.approx(truth, abs=1e-6)
