import asyncio
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import finegrade
from finegrade import Budget, Price, Usage
from finegrade.errors import BudgetError
from finegrade.scheduler import Allowance, load_budget
from finegrade.testing import ScriptedVerifier
from tests.support.chat_server import Raw, refusal

POOL = ["0.50", "0.52", "0.9", "0.54", "0.88"]
PRICE = Price(input=1, output=4, cached=0.1)


def noisy(**profile):
    rng = random.Random(0)
    return ScriptedVerifier(lambda text: float(text) + rng.gauss(0, 0.1), **profile)


@pytest.mark.parametrize(
    ("spec", "budget"),
    [
        (30, Budget(calls=30)),
        ("30 calls", Budget(calls=30)),
        ("200k Tokens", Budget(tokens=200_000)),
        ("$0.50", Budget(dollars=0.5)),
        ("2 usd", Budget(dollars=2)),
        ({"calls": 5, "dollars": 1}, Budget(calls=5, dollars=1)),
    ],
)
def test_budgets_as_people_write_them(spec, budget):
    assert load_budget(spec) == budget


@pytest.mark.parametrize("spec", [0, -1, 0.5, "0.5", "lots", {"euros": 1}, {"calls": "3"}])
def test_bad_budgets_are_refused(spec):
    with pytest.raises(finegrade.InputError):
        load_budget(spec)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.builds(Budget, calls=st.integers(1, 30))
    | st.builds(Budget, tokens=st.integers(5000, 9000))
    | st.builds(Budget, dollars=st.floats(0.018, 0.022)),
    st.sampled_from(["adaptive", "pivot", "pointwise"]),
)
def test_a_budget_is_never_overrun(budget, strategy):
    options = {"budget": budget, "strategy": strategy, "criteria": "terminal_bench"}
    model = noisy(price=PRICE)
    before = finegrade.USAGE.total
    try:
        usage = finegrade.select("A task.", POOL, model=model, **options).usage
    except finegrade.UnjudgedError:
        assert finegrade.USAGE.total == before
    else:
        assert budget.covers(usage)
        assert usage.calls == len(model.requests) > 0


@pytest.mark.parametrize("strategy", ["adaptive", "pivot"])
def test_a_spent_budget_gives_the_best_so_far_and_says_so(strategy):
    options = {"budget": 5, "strategy": strategy, "criteria": "terminal_bench"}
    result = finegrade.select("A task.", POOL, model=ScriptedVerifier(float), **options)
    assert (result.index, result.usage.calls) == (2, 5)
    assert any("budget ran out" in warning for warning in result.warnings)


def test_retries_count_against_a_budget(chat_server):
    server = chat_server(float, lambda body, reply: refusal(500, "oops"))
    with pytest.raises(finegrade.UnjudgedError):
        finegrade.select("A task.", POOL, budget=4)
    assert len(server.requests) == 4


def test_one_budget_covers_a_batch():
    model = noisy()
    results = list(
        finegrade.select_many([(f"Task {n}", POOL) for n in range(9)], model=model, budget=7)
    )
    assert len(model.requests) == 7
    assert "budget" in str(results[-1])


def test_an_unknown_price_is_unknown_and_cannot_be_budgeted():
    assert finegrade.score("A task.", "0.5", model=noisy()).usage.dollars is None
    with pytest.raises(finegrade.InputError, match="price is unknown"):
        finegrade.score("A task.", "0.5", model=noisy(), budget="$1")


def test_each_kind_of_token_has_its_price():
    usage = Usage(
        input_tokens=1000, cached_input_tokens=600, cache_write_tokens=100, output_tokens=50
    )
    assert Price(1, 4, 0.1, 1.25)(usage) * 1e6 == pytest.approx(300 + 60 + 125 + 200)


def test_a_cache_write_may_be_free():
    usage = Usage(input_tokens=1000, cache_write_tokens=400)
    assert Price(1, 4, cache_write=0)(usage) * 1e6 == pytest.approx(600)


def test_a_cheap_cache_write_does_not_shrink_the_worst_case():
    model = noisy(price=Price(input=1e6, output=0, cache_write=0.01))  # a dollar a token
    with pytest.raises(finegrade.UnjudgedError):
        finegrade.score("A task.", "0.5", model=model, budget="$5")
    assert not model.requests


async def test_a_request_waits_for_those_in_flight_to_settle():
    allowance, worst = Allowance(Budget(tokens=250)), Usage(1, input_tokens=100)
    await allowance.reserve(worst)
    await allowance.reserve(worst)
    third = asyncio.ensure_future(allowance.reserve(worst))
    await asyncio.sleep(0)
    assert not third.done()
    allowance.settle(worst, Usage(1, input_tokens=10))
    await third
    allowance.settle(worst, worst)
    allowance.settle(worst, worst)
    with pytest.raises(BudgetError):
        await allowance.reserve(worst)


def test_usage_is_on_the_result_and_in_the_total():
    finegrade.USAGE.reset()
    usage = finegrade.compare("A task.", "0.1", "0.9", model=noisy(), price=PRICE).usage
    assert (usage.calls, usage.dollars) == (2, pytest.approx(PRICE(usage)))
    assert finegrade.token_usage() == usage.as_dict()


@pytest.mark.parametrize("strategy", ["pivot", "round-robin", "pointwise"])
def test_a_dry_run_sends_nothing_and_comes_close(strategy):
    verifier = finegrade.Verifier(model := noisy(price=PRICE), strategy=strategy)
    estimate = verifier.estimate("A task.", POOL)
    assert not model.requests
    usage = verifier.select("A task.", POOL).usage
    assert estimate.calls == pytest.approx(usage.calls, rel=0.25)
    assert estimate.input_tokens == pytest.approx(usage.input_tokens, rel=0.25)
    assert estimate.dollars > 0


class Slow(ScriptedVerifier):
    """Counts requests in flight, and those sent before any with their prefix had ended."""

    active = peak = cold = ended = 0

    async def complete(self, request):
        self.active += 1
        self.peak = max(self.peak, self.active)
        self.cold += not self.ended
        await asyncio.sleep(0.02)
        self.active -= 1
        self.ended += 1
        return await super().complete(request)


@pytest.mark.parametrize("warmups", [1, 2])
def test_a_long_prefix_is_sent_cold_only_as_often_as_the_provider_needs(warmups):
    model = Slow(lambda text: 0.5, warmups=warmups)
    finegrade.score("A task.", "word " * 2000, model=model, n_evaluations=8)
    assert (model.cold, model.peak) == (warmups, 8 - warmups)


def test_tasks_share_one_limit():
    model = Slow(float)
    results = finegrade.select_many(
        [(f"Task {n}", POOL) for n in range(6)], model=model, max_workers=8
    )
    assert [result.index for result in results] == [2] * 6
    assert model.peak == 8


def test_a_garbled_reply_may_have_been_billed(chat_server):
    server = chat_server(float, lambda body, reply: Raw(200, b'{"choices": [{"mess'))
    with pytest.raises(finegrade.UnjudgedError, match=r"garbled.*budget has no room"):
        finegrade.score("A task.", "0.5", budget="10k tokens")
    assert 0 < sum(request["max_tokens"] for request in server.requests) <= 10_000
