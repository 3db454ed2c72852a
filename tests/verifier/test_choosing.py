import asyncio
import itertools
import math
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import finegrade
from finegrade.testing import ScriptedVerifier

STRATEGIES = ["adaptive", "pivot", "round-robin", "pointwise"]


def select(candidates, **options):
    options.setdefault("model", ScriptedVerifier(float))
    return finegrade.select("A task.", candidates, **options)


@pytest.mark.parametrize("seed", range(5))
def test_the_default_strategy_finds_the_best_among_strong_rivals(seed):
    result = select(["0", "0.8", "0.9", "1.0", "0.80"], seed=seed)
    assert (result.index, result.best, result.ranking[0]) == (3, "1.0", 3)
    assert result.strategy == "adaptive"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_cache_does_not_change_the_result(strategy, tmp_path):
    options = {"model": ScriptedVerifier(float, slot_bias=0.05), "strategy": strategy}
    pool = ["0.3", "0.7", "0.5", "0.6"]
    plain = select(pool, **options)
    cold, warm = (select(pool, **options, cache=tmp_path / "cache.db") for _ in range(2))
    assert plain.scores == cold.scores == warm.scores
    assert plain.readings == warm.readings
    assert warm.usage.calls == 0


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_equal_candidates_cost_nothing(strategy):
    result = select(["0.7"] * 5, strategy=strategy)
    assert (len(set(result.scores)), result.usage.calls, result.n_comparisons) == (1, 0, 0)
    assert result.rewards == [None] * 5


def test_copies_are_judged_once():
    result = select(["0.2", "0.7", "0.2", "0.7"])
    assert (result.index, result.scores[:2]) == (1, result.scores[2:])
    assert {slot for reading in result.readings for slot in reading.slots} == {0, 1}


def test_slot_bias_cancels():
    model = ScriptedVerifier(float, slot_bias=0.2)
    same = finegrade.compare("A task.", "0.5", "0.5", model=model)
    assert (same[0], same.preference, same.usage.calls) == (same[1], 0.5, 1)
    a, b = finegrade.compare("A task.", "0.5", "0.6", model=model)
    assert b - a == pytest.approx(0.1)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_rewards_are_absolute(strategy):
    assert max(select(["0.05", "0.1", "0.15"], strategy=strategy).rewards) < 0.2
    assert min(select(["0.85", "0.9", "0.95"], strategy=strategy).rewards) > 0.8


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_empty_candidate_stays_in_place_and_comes_last(strategy):
    result = select([" \n", "0", "0.6"], strategy=strategy)
    assert (result.ranking, result.warnings) == ([2, 1, 0], ["Candidate 0 is empty."])


@pytest.mark.parametrize(
    ("candidates", "options"),
    [
        ([], {}),
        ("one string", {}),
        ([1, 2], {}),
        (["0"] * 10_001, {}),
        (["0", "1"], {"n_evaluations": 0}),
        (["0", "1"], {"pivots": 0}),
        (["0", "1"], {"pivots": 2, "strategy": "pointwise"}),
        (["0", "1"], {"strategy": "best"}),
        (["0", "1"], {"effort": math.nan}),
        (["0", "1"], {"criteria": [{"name": "a", "description": "b", "weight": math.nan}]}),
        (["0", "1"], {"n_evaluation": 2}),
        (["0", "1"], {"readout": "winner", "strategy": "pointwise"}),
    ],
)
def test_bad_arguments_are_refused_before_any_call(candidates, options):
    model = ScriptedVerifier(float)
    with pytest.raises(ValueError) as refused:
        select(candidates, model=model, **options)
    assert isinstance(refused.value, finegrade.InputError)
    assert not model.requests


def test_a_candidate_that_cannot_be_read_has_no_score():
    model = ScriptedVerifier({"poor": 0.1, "good": 0.9})
    result = select(["unknown", "poor", "good"], model=model, strategy="pointwise")
    assert (result.ranking, result.scores[0], result.rewards[0]) == ([2, 1, 0], None, None)
    assert "could not be judged" in result.warnings[0]
    with pytest.raises(finegrade.UnjudgedError):
        select(["unknown", "poor"], model=model, strategy="pointwise")


def test_effort_scales_the_calls():
    calls = [select(["0.1", "0.5", "0.9"], pivots=1, effort=e).usage.calls for e in (0.5, 1, 2)]
    assert calls[0] < calls[1] < calls[2]


def test_the_winner_judge_asks_both_orders():
    result = select(["0.4", "0.6"], readout="winner")
    assert (result.index, result.readout) == (1, "winner")
    assert sorted(reading.slots for reading in result.readings) == [(0, 1), (1, 0)]


def test_a_panel_scores_together():
    panel = [
        ScriptedVerifier({"x": 0.6, "y": 0.5}, name="one"),
        ScriptedVerifier({"x": 0.2, "y": 0.9}),
    ]
    result = select(["x", "y"], model=panel, strategy="pointwise")
    assert result.rewards == pytest.approx([0.4, 0.7])
    assert result.model == "one + scripted"


def test_an_auditor_reports_the_gap_and_its_own_pick():
    vain = ScriptedVerifier({"mine": 0.9, "theirs": 0.7})
    auditor = ScriptedVerifier({"mine": 0.3, "theirs": 0.7}, name="other")
    result = select(["theirs", "mine"], model=vain, auditor=auditor)
    assert (result.index, result.audit.index, result.audit.gap) == (1, 0, pytest.approx(0.3))
    assert result.warnings == ["The auditor, other, prefers candidate 0."]
    assert result.usage.calls == len(vain.requests) + len(auditor.requests)


def test_one_task_in_ten_thousand_fails_alone():
    tasks = ((f"Task {n}", ["?", "!"] if n == 7000 else ["same"] * 2) for n in range(10_000))
    results = finegrade.select_many(tasks, model=ScriptedVerifier({}))
    assert [n for n, r in enumerate(results) if isinstance(r, finegrade.UnjudgedError)] == [7000]


def test_tasks_under_way_are_delivered_when_their_source_breaks():
    def tasks():
        yield from [(f"Task {n}", ["0.1", "0.9"]) for n in range(5)]
        raise OSError("the disk went away")

    results = finegrade.select_many(tasks(), model=ScriptedVerifier(float))
    assert [result.index for result in itertools.islice(results, 5)] == [1] * 5
    with pytest.raises(OSError, match="went away"):
        next(results)


def test_a_batch_is_read_lazily_and_not_kept():
    endless = ((f"Task {n}" * 5000, ["0.1", "0.1"]) for n in itertools.count())
    tracemalloc.start()
    try:
        results = finegrade.select_many(endless, model=ScriptedVerifier(float), max_workers=4)
        assert sum(1 for _ in itertools.islice(results, 500)) == 500
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


async def test_sync_and_async_calls_work_inside_a_running_loop():
    verifier, pool = finegrade.Verifier(ScriptedVerifier(float)), ["0.2", "0.8"]
    assert verifier.select("A task.", pool).index == 1
    assert [r.index for r in await asyncio.gather(verifier.aselect("A task.", pool))] == [1]
    assert [r.index async for r in verifier.aselect_many([("A task.", pool)])] == [1]


@pytest.mark.parametrize("seed", range(12))
def test_one_blocked_candidate_of_three_does_not_sink_the_others(seed):
    model = ScriptedVerifier({"0.2": 0.2, "0.8": 0.8})
    result = select(["blocked", "0.2", "0.8"], model=model, seed=seed)
    assert (result.ranking, result.scores[0]) == ([2, 1, 0], None)


def test_a_generator_of_candidates_runs_on_the_callers_thread():
    def candidates():
        assert threading.current_thread() is threading.main_thread()
        yield from ["0.2", "0.8"]

    model = ScriptedVerifier(float)
    (streamed,) = finegrade.select_many([("A task.", candidates())], model=model)
    awaited = asyncio.run(finegrade.aselect("A task.", candidates=candidates(), model=model))
    assert select(candidates()).index == streamed.index == awaited.index == 1


def test_options_may_be_numpy_scalars():
    options = {"seed": np.int64(1), "n_evaluations": np.int32(2), "effort": np.float32(1)}
    assert select(np.array(["0.2", "0.8"]), budget=np.int64(9), **options).index == 1


def test_a_task_that_is_no_pair_fails_alone():
    good = ("A task.", ["0.2", "0.8"])
    tasks = [None, (*good, 1), {"problem": "A task.", "candidates": ["0.2"]}, good]
    *bad, last = finegrade.select_many(tasks, model=ScriptedVerifier(float))
    assert all("must be a pair" in str(error) for error in bad)
    assert last.index == 1


def test_progress_leaves_standard_output_alone(monkeypatch, capsys):
    def quality(text):
        print("mine")
        return float(text)

    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    streams, model = (sys.stdout, sys.stderr), ScriptedVerifier(quality)
    tasks = [(f"Task {number}.", ["0.2", "0.8"]) for number in range(5)]
    list(finegrade.select_many(tasks, model=model, progress=True))
    assert (sys.stdout, sys.stderr) == streams
    out, err = capsys.readouterr()
    assert (out.count("mine"), "readings" in err) == (2 * len(model.requests), True)
