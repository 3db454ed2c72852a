import itertools
import tracemalloc
from dataclasses import replace

import pytest

from finegrade import InputError
from finegrade.evaluation import Plan, judge_tasks, summarise
from finegrade.evaluation.answers import answer_groups
from finegrade.tasks import BadTask, Task, load_tasks
from finegrade.testing import ScriptedVerifier
from finegrade.verifier import Options

QUALITY = {"0.1": 0.1, "0.3": 0.3, "0.30": 0.3, "0.9": 0.9, "0.9000": 0.9, "0": 0}


def task(labels, **more):
    """`labels` maps each candidate to its label."""
    return Task("t", "A task.", tuple(labels), tuple(labels.values()), **more)


def evaluate(*tasks, model=None, strategy="pointwise", **plan):
    options = Options(model=model or ScriptedVerifier(QUALITY), strategy=strategy)
    numbered = [
        replace(t, problem=f"Task {n}") if isinstance(t, Task) else t for n, t in enumerate(tasks)
    ]
    return summarise(judge_tasks(numbered, Plan(options, **plan)))


def baselines(evaluation):
    return {baseline["name"]: baseline["selected"]["value"] for baseline in evaluation["baselines"]}


WON, LOST = task({"0.1": 0, "0.9": 1}), task({"0.1": 1, "0.9": 0})
TIED, EASY = task({"0.3": 1, "0.30": 0}), task({"0.1": 1, "0.3": 1})


def test_every_figure_of_a_small_run():
    found = evaluate(WON, WON, LOST, TIED, EASY)
    assert [found[key] for key in ("tasks", "pass_at_1", "oracle", "selected")] == [5, 0.6, 1, 0.7]
    result = found["verifier"]
    assert result["gap_closed"]["value"] == pytest.approx(0.25)
    pairwise = {name: figure["value"] for name, figure in result["pairwise"].items()}
    assert pairwise == {"right": 0.5, "tied": 0.25, "wrong": 0.25, "accuracy": 0.625}
    assert result["auroc"]["value"] == pytest.approx(10.5 / 16)
    assert result["signal_to_noise"]["value"] == pytest.approx(0.2 / (1.76 / 3) ** 0.5)
    assert result["slot_bias"] is None
    assert result["against_baseline"]["name"] == "shortest"
    assert result["cost"]["per_task"]["calls"]["value"] == 2
    assert result["cost"]["per_solved_task"]["calls"]["value"] == pytest.approx(2 / 0.7)
    assert result["cost"]["per_task"]["dollars"] is None


def test_skipping_changes_only_the_bill_and_says_so():
    skipping, whole = evaluate(WON, LOST, EASY), evaluate(WON, LOST, EASY, judge_all=True)
    assert skipping["selected"] == whole["selected"]
    assert [found["spent"]["calls"] for found in (skipping, whole)] == [4, 6]
    assert [found["verifier"]["cost"]["extrapolated"] for found in (skipping, whole)] == [1, 0]
    assert any("were not judged" in note for note in skipping["notes"])
    assert evaluate(EASY)["selected"] == 1


@pytest.mark.parametrize("labels", [(1, 0), (0, 1)])
def test_a_task_that_fails_is_never_a_pick_of_the_first(labels):
    failing = task(dict(zip(("unknown", "unheard"), labels, strict=True)))
    found = evaluate(WON, failing)
    assert (found["selected"], found["verifier"]["coverage"]["value"]) == (0.75, 0.5)
    nothing = evaluate(failing)
    assert nothing["selected"] is nothing["verifier"]["cost"]["per_solved_task"]["calls"] is None


def test_a_candidate_that_fails_ranks_last_and_is_reported():
    found = evaluate(task({"unknown": 1, "0.1": 0, "0.3": 1}))
    assert (found["verifier"]["incomplete"], found["verifier"]["pairs"]) == (1, 1)
    assert any("some candidates could not be judged" in note for note in found["notes"])


def test_a_missing_label_is_not_a_failure():
    partly = task({"0.1": 0, "0.3": 1, "0.9": None})
    found = evaluate(partly, Task(1, "No labels.", ("0.1",)), BadTask(2, InputError("Damaged.")))
    assert [found[key] for key in ("tasks", "pass_at_1", "selected")] == [1, 0.5, 1]
    counts = found["coverage"]
    assert counts["unlabelled"] == counts["unreadable"] == counts["unlabelled_candidates"] == 1
    with pytest.raises(InputError, match="1 have no labels"):
        evaluate(Task(1, "No labels.", ("0.1",)))


def test_a_task_whose_candidates_cannot_be_read_keeps_its_labels():
    broken = Task("t", "A task.", ("0.1", {"no": "run"}), (0, 1))
    found = evaluate(broken, EASY)
    assert [found[key] for key in ("tasks", "pass_at_1", "oracle", "selected")] == [
        2,
        0.75,
        1,
        None,
    ]
    assert found["coverage"]["unreadable"] == 1
    assert any("only the labels could be read" in note for note in found["notes"])
    assert evaluate(broken, WON)["selected"] == 0.75


def test_grades_become_fractions():
    found = evaluate(task({"0.1": 1, "0.3": 5, "0.9": 4}))
    assert (found["oracle"], found["selected"]) == (1, 0.75)
    assert found["verifier"]["pairwise"]["right"]["value"] == pytest.approx(2 / 3)


def test_an_empty_candidate_loses_even_to_a_score_of_zero():
    found = evaluate(task({" ": 0, "0": 1}), task({"": 0, "0": 1, "0.30": 1}))
    assert found["selected"] == baselines(found)["shortest"] == baselines(found)["majority"] == 1


def test_slot_bias_is_found_and_does_not_reach_the_pick():
    model = ScriptedVerifier(QUALITY, slot_bias=0.07)
    found = evaluate(WON, TIED, model=model, strategy="round-robin")
    assert found["verifier"]["slot_bias"]["value"] == pytest.approx(0.07)
    assert found["selected"] == 0.75


def test_baselines_need_no_model():
    votes = task({"So\nA: 1,000": 1, "The answer is 1000.": 1, "A: 7": 0}, sources=("x", "y", "z"))
    other = task({"a": 0, "bb": 1, "ccc": 0}, sources=("x", "y", "z"))
    model = ScriptedVerifier({})
    found = evaluate(votes, other, model=model, baselines_only=True)
    assert baselines(found) == pytest.approx(
        {"random": 0.5, "shortest": 0, "longest": 0.5, "majority": 2 / 3, "source y": 1}
    )
    assert (found["selected"], found["best_baseline"], model.requests) == (None, "source y", [])


def test_final_answers_are_compared_by_what_they_say():
    texts = [r"The answer is $\boxed{\frac{1}{2}}$.", r"\boxed{\frac{1}{2}}", "#### 16.0", "A: 16"]
    assert answer_groups([(text,) for text in [*texts, "A: 160", "a  b", "a b"]]) == [
        *(0, 0, 1, 1, 2, 3, 3)
    ]


def test_the_order_of_records_does_not_matter_and_a_damaged_one_is_named():
    plan = Plan(Options(model=ScriptedVerifier(QUALITY)))
    records = list(judge_tasks([WON, LOST, TIED, EASY], plan))
    assert summarise(records[::-1])["selected"] == summarise(records)["selected"]
    for damage in ({"labels": "10"}, {"scores": [1]}):
        with pytest.raises(InputError, match="task 't' is damaged"):
            summarise([records[0] | damage])


def test_memory_holds_only_numbers():
    (record,) = judge_tasks([WON], Plan(Options(model=ScriptedVerifier(QUALITY))))
    records = (record | {"sources": [f"{n:0500}", "b"]} for n in itertools.count())
    summarise([record])
    tracemalloc.start()
    summarise(itertools.islice(records, 2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 900


def test_the_papers_terminal_bench_runs(shared_data):
    tasks = load_tasks(shared_data / "terminal-bench-2.0.tar.xz")
    found = summarise(judge_tasks(tasks, Plan(baselines_only=True)))
    assert (found["tasks"], found["coverage"]["mixed"]) == (89, 20)
    assert (found["pass_at_1"], found["oracle"]) == pytest.approx((0.831, 0.921), abs=5e-4)
