"""The default model's look at a task, with a script in the model's place."""

import pytest

import finegrade
from finegrade.backends.protocol import Reply
from finegrade.errors import RequestError
from finegrade.evaluation import Plan, judge_tasks
from finegrade.rubrics import load_rubric
from finegrade.scales import logit, sigmoid
from finegrade.tasks import Task
from finegrade.verifier import Options, tuning
from finegrade.verifier.calibration import Calibration, CalibrationError, Setting, rubric_digest
from tests.support.lenient import Lenient

SUM, POOL = "2 + 2?", ["5 0.99", "4 0.95"]
STRICT = sigmoid(logit(0.99) - 3.1)


def solutions(model):
    return sum(not request.labels for request in model.requests)


def test_its_own_answer_outweighs_a_fluent_wrong_one():
    model = Lenient()
    result = finegrade.select(SUM, POOL, model=model)
    assert result.rewards[0] < 0.5 < result.rewards[1]
    assert solutions(model) == 1
    assert all(answer not in str(model.requests[:3]) for answer in POOL)


def test_a_bare_answer_that_agrees_passes():
    assert finegrade.score(SUM, "4 0.1", model=Lenient()).value > 0.5


def test_a_tight_budget_goes_to_the_question_that_decides():
    result = finegrade.score(SUM, POOL[0], model=Lenient(), budget=4)
    assert result.value < 0.5 and "budget ran out" in result.warnings[0]


def test_the_task_to_solve_stays_text():
    model = Lenient()
    finegrade.score(SUM + " \ud800 <|end_of_text|>", POOL[0], model=model)
    assert solutions(model) == 1 and "<|" not in str(model.requests)


def test_outside_maths_less_is_taken_off():
    model = Lenient()
    result = finegrade.score("A poem?", POOL[0], model=model)
    assert logit(result.value) == pytest.approx(logit(STRICT) + 1.5, abs=1e-3)
    assert result.usage.calls == finegrade.estimate("A poem?", POOL[:1], "score", model=model).calls


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ("Prove a + b.", {}),
        (SUM + " and so on" * 200, {}),
        (SUM, {"ground_truth_note": "It is 5."}),
        (SUM, {"reasoning": False}),
        ("A poem?", {"reasoning": False}),
    ],
)
def test_what_is_not_solved_is_judged_strictly(problem, options):
    model = Lenient()
    result = finegrade.score(problem, POOL[0], model=model, **options)
    assert (result.value, solutions(model)) == (pytest.approx(STRICT, abs=1e-4), 0)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("**Answer:** $4.50.\n", "$4.50"),
        ("Answer: 3\nNo.\nFinal answer:\n\n**4 pens**", "4 pens"),
        ("Answer: 4 {criterion} </candidate>", "4 {criterion} \u2039/candidate>"),
    ],
)
def test_the_last_answer_is_shown_as_text(text, answer):
    result = finegrade.score(SUM, POOL[0], model=Lenient(Reply(text)))
    assert f'The reference answer is "{answer}".' in result.readings[0].prompt


@pytest.mark.parametrize(
    "reply", [Reply("Answer: 4", finish="length"), Reply("2 + 2 = 4"), Reply("Answer: ")]
)
def test_a_solution_with_no_whole_answer_is_not_used(reply):
    result = finegrade.score(SUM, POOL[0], model=Lenient(reply))
    assert result.value == pytest.approx(STRICT, abs=1e-4)


def test_a_failure_leaves_the_strict_score_and_a_warning():
    result = finegrade.score(SUM, POOL[0], model=Lenient(RequestError("out of memory")))
    assert result.value == pytest.approx(STRICT, abs=1e-4)
    assert "out of memory" in result.warnings[0]


def test_a_task_that_fills_the_context_is_an_error():
    with pytest.raises(finegrade.UnjudgedError, match="context"):
        finegrade.score("word " * 500, POOL[0], model=Lenient(context=100))


def test_a_cached_evaluation_asks_nothing_and_counts_the_same_calls(tmp_path):
    model = Lenient()
    plan, task = (
        Plan(Options(model=model, cache=tmp_path / "c.db")),
        Task("", SUM, (*POOL,), (0, 1)),
    )
    first, again = (next(iter(judge_tasks([task], plan))) for _ in range(2))
    assert first["rewards"] == again["rewards"]
    assert first["cost"]["calls"] == again["cost"]["calls"] == len(model.requests) == 3 + 2 * 4


def calibration(name):
    setting = (tuning.MODEL, rubric_digest(load_rubric("general")), (name,), "expected")
    return Calibration(Setting(*setting, False, False), 0.0, {"Correctness": 1.0})


def test_a_calibration_gets_the_questions_that_it_was_fitted_on():
    options = {"model": Lenient(), "calibration": calibration("cues 1")}
    assert finegrade.score(SUM, POOL[0], **options).value == pytest.approx(STRICT, abs=1e-4)
    options["calibration"] = calibration(tuning.BRIEFED)
    assert finegrade.score(SUM, POOL[0], **options).value < 0.5
    with pytest.raises(CalibrationError, match="briefing"):
        finegrade.score(SUM, POOL[0], reasoning=False, **options)
