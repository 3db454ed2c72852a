import asyncio
import threading

import pytest

import finegrade
from finegrade import InputError, Price, SetupError, UnchosenError, UnjudgedError, Usage
from finegrade.backends import Profile, Reply
from finegrade.errors import RequestError
from finegrade.testing import ScriptedVerifier
from tests.support import llama

QUALITY = {"poor": 0.1, "fair": 0.5, "good": 0.8, "best": 1.0}


class Writer:
    """A model that gives its answers in turn. An error among them is raised."""

    def __init__(self, *answers, name="cheap:writer"):
        self.answers, self.name, self.requests = answers, name, []

    async def profile(self):
        return Profile(self.name, price=Price(1e6, 1e6))

    async def complete(self, request):
        answer = self.answers[len(self.requests) % len(self.answers)]
        self.requests.append(request)
        if isinstance(answer, Exception):
            raise answer
        usage = Usage(input_tokens=3, output_tokens=2)
        return answer if isinstance(answer, Reply) else Reply(answer, usage=usage)


@pytest.fixture
def model():
    return ScriptedVerifier(QUALITY, price=Price(0, 0))


def test_it_keeps_the_best_and_gives_both_costs(model):
    writer = Writer("poor", "best", "fair")
    result = finegrade.best_of("Task.", writer, n=3, model=model)

    assert (result.best, result.generators, result.warnings) == ("best", ["cheap:writer"] * 3, [])
    assert result.generation_usage == Usage(3, input_tokens=9, output_tokens=6, dollars=15)
    assert result.verification_usage.calls == len(model.requests) > 0
    assert result.usage == result.generation_usage + result.verification_usage
    assert {(r.system, r.question, r.labels) for r in writer.requests} == {("", "Task.", ())}
    assert len({request.seed for request in writer.requests}) == 3
    record = finegrade.to_record(result)
    assert (record["kind"], record["generation_usage"]["calls"]) == ("selection", 3)


def test_sync_functions_all_run_at_once(model):
    barrier, answers = threading.Barrier(40, timeout=30), ["best", *["poor"] * 39]

    def generate(problem):
        barrier.wait()
        return answers.pop()

    result = finegrade.best_of("Task.", generate, n=40, model=model)
    assert (result.best, len(result.candidates)) == ("best", 40)
    assert (result.generation_usage.calls, result.generation_usage.dollars) == (40, None)


async def test_generators_take_turns_and_an_async_one_runs_on_its_callers_loop(model):
    home = asyncio.get_running_loop()

    async def agent(problem):
        return "best" if asyncio.get_running_loop() is home else "poor"

    result = await finegrade.abest_of("Task.", [Writer("fair"), agent], n=3, model=model)
    assert result.generators == ["cheap:writer", "agent", "cheap:writer"]
    assert result.best == "best"


def test_failed_samples_do_not_sink_the_rest(model):
    writer = Writer(
        RequestError("boom"), Reply("", finish="length"), Reply("good", finish="length")
    )
    generators = [writer, writer, writer, Writer(SetupError("no key")), lambda problem: 1 / 0]
    result = finegrade.best_of("Task.", [*generators, lambda problem: "fair"], n=6, model=model)

    assert (result.candidates, result.best) == (["good", "fair"], "good")
    assert "4 of 6 samples failed" in result.warnings[0] and "boom" in result.warnings[0]
    assert "[0] were cut off" in result.warnings[1]


@pytest.mark.parametrize("bad", [42, [], " "])
def test_a_function_that_returns_no_answer_once_loses_only_that_sample(model, bad):
    answers = ["fair", "good", bad]
    result = finegrade.best_of("Task.", lambda problem: answers.pop(), n=3, model=model)
    assert (result.best, len(result.candidates)) == ("good", 2)
    assert "1 of 3 samples failed" in result.warnings[0]


def test_a_balance_that_ends_within_a_round_keeps_what_was_paid_for(model):
    writer = Writer("fair", "good", SetupError("no balance"))
    result = finegrade.best_of("Task.", writer, n=3, model=model)
    assert result.best == "good" and "no balance" in result.warnings[0]


def test_with_no_sample_there_is_no_result(model):
    with pytest.raises(UnjudgedError, match="ZeroDivisionError"):
        finegrade.best_of("Task.", lambda problem: 1 / 0, model=model)
    with pytest.raises(SetupError, match="no key"):
        finegrade.best_of("Task.", Writer(SetupError("no key")), model=model)


def test_when_the_verifier_fails_the_samples_are_kept(model):
    with pytest.raises(UnchosenError, match="no quality") as error:
        finegrade.best_of("Task.", Writer("one", "two"), n=2, model=model)
    assert error.value.candidates == ["one", "two"]


def test_a_wrong_verifier_shows_before_any_sample_is_paid_for():
    writer = Writer("good")
    with pytest.raises(SetupError, match="DEEPSEEK_API_KEY"):
        finegrade.best_of("Task.", writer, model="deepseek:any")
    assert not writer.requests


def test_equal_candidates_need_no_verifier(model):
    result = finegrade.best_of("Task.", Writer("good"), model=model)
    assert (result.best, result.rewards, model.requests) == ("good", [None] * 5, [])


@pytest.mark.parametrize(("round_size", "made", "best"), [(None, 3, "good"), (2, 4, "best")])
def test_rounds_stop_at_good_enough_and_read_each_answer_once(model, round_size, made, best):
    writer = Writer("poor", "poor", "good", "best")
    result = finegrade.best_of(
        "Task.", writer, n=9, good_enough=0.7, round_size=round_size, model=model
    )
    assert (len(writer.requests), result.best, len(model.requests)) == (made, best, made - 1)
    assert not result.warnings


def test_a_first_sample_that_is_good_enough_keeps_its_reward(model):
    result = finegrade.best_of("Task.", Writer("good"), good_enough=0.7, model=model)
    assert result.rewards == [pytest.approx(0.8)]


def test_it_says_when_none_was_good_enough(model):
    result = finegrade.best_of("Task.", Writer("poor", "fair"), n=4, good_enough=0.7, model=model)
    assert (result.best, len(result.candidates)) == ("fair", 4)
    assert "No candidate reached" in result.warnings[0]


def test_one_budget_covers_generating_and_verifying(model):
    writer = Writer("poor", "best", "fair")
    result = finegrade.best_of("Task.", writer, n=3, model=model, budget=5, strategy="pointwise")
    assert len(writer.requests) + len(model.requests) == result.usage.calls == 5


def test_it_warns_when_a_model_verifies_itself_and_an_auditor_gives_the_gap():
    model = ScriptedVerifier(QUALITY, name="one:Org/Writer")
    auditor = ScriptedVerifier({"poor": 0.0, "best": 0.5})
    result = finegrade.best_of("Task.", Writer("poor", "best"), n=2, model=model, auditor=auditor)
    assert "verifies its own answers" in result.warnings[0]
    assert result.audit.gap == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    "wrong",
    [
        {"n": 0},
        {"n": None},
        {"n": 10**6},
        {"good_enough": float("nan")},
        {"good_enough": "high"},
        {"round_size": 2},
        {"max_tokens": 0},
        {"temperature": -1},
        {"generator": []},
        {"generator": 7},
        {"generator": [str, str], "n": 1},
        {"problem": " "},
    ],
)
def test_wrong_arguments_are_refused(model, wrong):
    with pytest.raises(InputError):
        finegrade.best_of(**{"problem": "Task.", "generator": str, "model": model} | wrong)


@pytest.mark.parametrize("provider", ["local", "compatible"])
def test_a_real_model_samples_distinct_answers_and_verifies_them(provider, request, monkeypatch):
    if provider == "compatible":
        monkeypatch.setenv("OPENAI_BASE_URL", request.getfixturevalue("llama_server"))
    options = {"model": f"{provider}:{llama.MODEL}", "reasoning": False, "strategy": "pointwise"}
    result = finegrade.best_of(
        "Invent five odd words.", n=4, max_tokens=6, temperature=2, scale="yes/no", **options
    )
    assert len(set(result.candidates)) > 1
    assert result.rewards[result.index] == max(result.rewards)
    assert result.generation_usage.output_tokens > 0
    assert any("verifies its own answers" in warning for warning in result.warnings)
