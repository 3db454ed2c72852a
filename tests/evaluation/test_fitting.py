import json
import math
import random

import pytest

import finegrade
from finegrade import InputError
from finegrade.evaluation import Plan, judge_tasks
from finegrade.evaluation.fitting import Fit
from finegrade.tasks import Task
from finegrade.testing import ScriptedVerifier
from finegrade.verifier import Options
from finegrade.verifier.calibration import Calibration, load_calibration, logit

CRITERIA = {"Signal": "It is right.", "Noise": "It is pretty."}


def judged(model, tasks=1, labels=(0, 1), **plan):
    options = Options(model=model, criteria=CRITERIA, strategy="pointwise")
    made = [Task(n, f"Task {n}", ("0.2", "0.8"), labels) for n in range(tasks)]
    return list(judge_tasks(made, Plan(options, **plan)))


def fitted(records):
    fit = Fit()
    for record in records:
        fit.add(record)
    return fit.finish()


@pytest.fixture(scope="module")
def model():
    return ScriptedVerifier(float)


def simulated(model, weight, length, tasks=1000):
    """Records in which the odds of being right are known."""
    (template,), rng = judged(model), random.Random(0)
    for _ in range(tasks):
        scores = [{name: rng.uniform(0.5, 1) for name in CRITERIA} for _ in range(2)]
        lengths = [round(10 ** rng.uniform(1, 4)) for _ in range(2)]
        odds = [
            weight * (logit(own["Signal"]) - 2) + length * (math.log1p(size) - 6)
            for own, size in zip(scores, lengths, strict=True)
        ]
        yield template | {
            "by_criterion": scores,
            "rewards": [sum(own.values()) / 2 for own in scores],
            "lengths": lengths,
            "labels": [float(rng.random() < 1 / (1 + math.exp(-x))) for x in odds],
        }


@pytest.mark.parametrize("length", [0, -0.8])
def test_the_fit_finds_the_weights_and_a_length_term_only_where_there_is_one(model, length):
    calibration, check = fitted(simulated(model, 1.5, length))
    assert calibration.weights == pytest.approx({"Signal": 1.5, "Noise": 0}, abs=0.25)
    assert calibration.length == (pytest.approx(length, abs=0.15) if length else 0)
    loss = {name: found["log_loss"] for name, found in check["held_out"].items()}
    assert loss["calibrated"]["high"] < min(loss["base_rate"]["low"], loss["raw"]["low"])


def test_the_length_term_ends_at_the_lengths_that_it_was_fitted_on(model):
    calibration, _ = fitted(simulated(model, 1.5, -0.8, tasks=100))
    (shortest, longest), scores = calibration.characters, dict.fromkeys(CRITERIA, 0.5)
    chances = [calibration.chance(scores, size) for size in (0, shortest, longest, 10**7)]
    assert 10 <= shortest < longest <= 10**4
    assert chances[0] == chances[1] > chances[2] == chances[3]


def test_the_check_shows_no_gain_from_fitting_noise(model):
    _, check = fitted(simulated(model, 0, 0, tasks=12))
    loss = {name: found["log_loss"]["value"] for name, found in check["held_out"].items()}
    assert loss["calibrated"] > loss["base_rate"] - 0.01


def test_records_that_cannot_give_true_chances_are_refused(model):
    with pytest.raises(InputError, match="at least 10"):
        fitted(judged(model, 9))
    with pytest.raises(InputError, match="both right and wrong"):
        fitted(judged(model, 10, (1, 1), judge_all=True))
    with pytest.raises(InputError, match="--all"):
        fitted(judged(model, 1, (1, 1)))
    with pytest.raises(InputError, match="one model"):
        fitted(judged(model) + judged(ScriptedVerifier(float, name="other")))


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "calibration.json"
    setting = fitted(judged(model, 10))[0].setting
    Calibration(setting, 1.0, {"Signal": 0.5, "Noise": 0.25}, length=-1.0).save(path)
    return path


def test_score_compare_and_select_give_the_saved_chance(model, saved):
    verifier = finegrade.Verifier(model, criteria=CRITERIA, calibration=saved)
    chance = 1 / (1 + math.exp(-(1 + 0.75 * math.log(0.8 / 0.2) - math.log(4))))
    score = verifier.score("A task.", "0.8")
    assert (score.value, score.by_criterion["Signal"]) == pytest.approx((chance, 0.8))
    candidates = ["0.9" + "0" * 500, "0.8", "", "0.8"]
    selection = verifier.select("A task.", candidates, strategy="pointwise")
    assert selection.ranking == [1, 3, 0, 2]
    assert selection.rewards[1:] == pytest.approx([chance, None, chance])
    comparison = verifier.compare("A task.", "0.8", "0.2")
    assert comparison[0] == pytest.approx(chance)
    assert (score.warnings, "on pairs" in comparison.warnings[0]) == ([], True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": ScriptedVerifier(float, name="other")}, "model"),
        ({"criteria": CRITERIA | {"Noise": "It is short."}}, "criteria"),
        ({"ground_truth_note": "A note."}, "criteria or note"),
        ({"scale": "0-9"}, "scale"),
        ({"readout": "discrete"}, "readout"),
    ],
)
def test_another_setting_is_refused_before_any_call(saved, change, cause):
    options = {"model": ScriptedVerifier(float), "criteria": CRITERIA} | change
    with pytest.raises(InputError, match=f"different {cause}"):
        list(finegrade.select_many([("A task.", ["0.2", "0.8"])], calibration=saved, **options))
    assert options["model"].requests == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"finegrade_calibration": 2}, "newer"),
        ({"intercept": None}, "not a calibration"),
        ({"length": 1e308}, "below"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, tmp_path, change, message):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_calibration(tmp_path / "c.json")
