from dataclasses import replace

import pytest

from finegrade import InputError, Price
from finegrade.content import estimate_tokens
from finegrade.evaluation import Plan, estimate_tasks, judge_tasks, summarise
from finegrade.tasks import Task
from finegrade.testing import ScriptedVerifier
from finegrade.verifier import Options

CLOSE = ("0.900" + " " * 4000, "0.905" + " " * 4000)
TASKS = [Task(n, f"Task {n}", CLOSE, (0, 1)) for n in range(3)]


class Caching(ScriptedVerifier):
    """Bills the task and candidates as cached input when it has seen them before."""

    async def complete(self, request):
        seen = any(earlier.shared == request.shared for earlier in self.requests)
        reply = await super().complete(request)
        cached = estimate_tokens((request.system, *request.shared)) if seen else 0
        return replace(reply, usage=replace(reply.usage, cached_input_tokens=cached))


def results(*vary, model=None, **options):
    options = Options(model=model or ScriptedVerifier(float), strategy="pointwise", **options)
    found = summarise(judge_tasks(TASKS, Plan(options, vary)))
    return {result["name"]: result for result in (found["verifier"], *found["variants"])}


def cost(result):
    return {name: f and f["value"] for name, f in result["cost"]["per_task"].items()}


def test_the_discrete_judge_ties_where_the_verifier_does_not():
    found = results("readout=expected,discrete,winner")
    tied = {name: result["pairwise"]["tied"]["value"] for name, result in found.items()}
    assert tied == {
        "verifier": 0,
        "readout=expected": 0,
        "readout=discrete": 1,
        "readout=winner": 0,
    }
    assert found["readout=discrete"]["against_verifier"]["difference"]["value"] == -0.5
    assert found["readout=discrete"]["pairs_against_verifier"]["p_value"] == 0.25


def test_variants_share_readings_with_no_cache_and_each_is_charged_in_full():
    model = ScriptedVerifier(float)
    found = results("k=1,2", "criterion", model=model, criteria="math", n_evaluations=4)
    assert len(model.requests) == 3 * 16
    assert {name: cost(result)["calls"] for name, result in found.items()} == {
        "verifier": 16,
        "k=1": 4,
        "k=2": 8,
        "criterion=Final answer": 8,
        "criterion=Reasoning": 8,
    }


def test_a_variant_costs_what_it_would_alone_though_another_warmed_the_providers_cache():
    options = {"price": Price(1, 4, 0.1), "criteria": "math"}
    alone = cost(results(model=Caching(float), scale=5, **options)["verifier"])
    beside = cost(results("scale=5", model=Caching(float), **options)["scale=5"])
    assert alone["uncached_input_tokens"] < 0.6 * alone["input_tokens"]
    assert beside == pytest.approx(alone, rel=0.03)


def test_a_run_from_the_cache_states_the_same_cost(tmp_path):
    model = Caching(float)
    options = {"model": model, "price": Price(1, 4), "criteria": "math", "cache": tmp_path / "c"}
    first, again = (cost(results(**options)["verifier"]) for _ in range(2))
    assert len(model.requests) == 3 * 4
    assert again == pytest.approx(first, rel=0.02)


def test_axes_cross_and_settings_that_conflict_give_way():
    plan = Plan(
        Options(pivots=3, scale=5), ("scale=default,2; reasoning=off", "strategy=pointwise")
    )
    found = {name: setup.options for name, setup in plan.setups().items()}
    assert [(name, o.scale, o.reasoning, o.pivots) for name, o in found.items()] == [
        ("verifier", 5, None, 3),
        ("scale=default reasoning=off", None, False, 3),
        ("scale=2 reasoning=off", "2", False, 3),
        ("strategy=pointwise", 5, None, None),
    ]


def test_one_budget_covers_all_variants():
    model = ScriptedVerifier(float)
    results("scale=2,5", model=model, budget=7)
    assert len(model.requests) == 7


def test_an_estimate_sends_nothing():
    model = ScriptedVerifier(float)
    costs = estimate_tasks(TASKS, Plan(Options(model=model, strategy="pointwise"), ("k=2",)))
    assert ([usage.calls for usage in costs.values()], model.requests) == ([6, 12], [])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("colour=red", "NAME=A,B"),
        ("k", "NAME=A,B"),
        ("k=1,many", "numbers"),
        ("k=0", "variant k=0"),
        ("reasoning=maybe", "on or off"),
        ("scale=Z", "not a scale"),
        (";".join(["seed=1,2,3"] * 30), "At most 100"),
    ],
)
def test_a_bad_variant_is_refused_before_any_call(spec, message):
    with pytest.raises(InputError, match=message):
        Plan(vary=(spec,)).setups()
