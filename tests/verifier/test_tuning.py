"""The default model's cues and shipped calibration, with a script in the model's place."""

from dataclasses import replace

import pytest

import finegrade
from finegrade.backends.local import LocalBackend
from finegrade.rubrics import load_rubric
from finegrade.scales import logit, sigmoid
from finegrade.verifier import tuning
from finegrade.verifier.calibration import Calibration, CalibrationError, Setting, rubric_digest
from tests.support.lenient import Lenient


class Small(LocalBackend):
    """A real small model under the default's name."""

    async def profile(self):
        return replace(await super().profile(), name=tuning.MODEL)


def test_a_lenient_reading_does_not_pass():
    wrong, right = (finegrade.score("Prove a + b.", q, model=Lenient()) for q in ("0.9", "0.99"))
    assert wrong.value < 0.5 < right.value
    assert [d.value for r in wrong.readings for d in r.distributions] == pytest.approx([0.9] * 4)
    assert wrong.value == pytest.approx(sigmoid(logit(0.9) - 3.1), abs=1e-4)


def test_a_cue_that_fails_takes_its_bias_with_it():
    result = finegrade.score("Prove a + b.", "0.9", model=Lenient(Numbe=("many", "few")))
    assert "1 of 4 readings failed" in result.warnings[0]
    assert result.value == pytest.approx(sigmoid(logit(0.9) - (5.9 + 3.2 + 3.5) / 3), abs=1e-4)


def test_score_compare_and_select_agree():
    options, pool = {"model": Lenient()}, ["0.9", "0.99"]
    alone = [finegrade.score("A task.", answer, **options).value for answer in pool]
    assert list(finegrade.compare("A task.", *pool, **options)) == pytest.approx(alone)
    assert finegrade.select("A task.", pool, **options).rewards == pytest.approx(alone)


def test_another_criterion_is_in_every_prompt_as_text():
    model = Lenient()
    finegrade.score("A task.", "0.9", model=model, criteria="It has {braces} and <score> tags.")
    assert len(model.requests) == 2
    assert all("has {braces} and \u2039score> tags" in r.question for r in model.requests)


def test_each_repeat_is_a_new_reading():
    model = Lenient()
    finegrade.score("A task.", "0.9", model=model, n_evaluations=8)
    assert (
        len({(r.question, r.prefill) for r in model.requests}) == len(model.requests) == 1 + 8 * 4
    )


def test_a_named_scale_is_read_raw():
    result = finegrade.score("A task.", "0.9", model=Lenient(), scale="yes/no")
    assert result.value == pytest.approx(0.9)


def test_progress_is_a_degree_and_is_read_raw():
    from finegrade.integrations.gymnasium.gauge import Gauge

    assert Gauge("A task.", {"model": Lenient()}).read([("0.6",)]) == [pytest.approx(0.6)]


def test_a_calibration_fitted_on_cues_is_refused_for_a_growing_run():
    digest = rubric_digest(load_rubric("general"))
    setting = Setting(tuning.MODEL, digest, (tuning.NAME,), "expected", False, False)
    calibration = Calibration(setting, 1.0, {"Correctness": 1.0})
    options = {"model": Lenient(), "criteria": "general", "calibration": calibration}
    score = finegrade.score("A task.", "0.9", **options)
    assert score.value == pytest.approx(sigmoid(logit(0.9) - 2.1), abs=1e-4)
    with pytest.raises(CalibrationError, match="different scale"):
        finegrade.track("A task.", ["0.9"], **options)


def test_a_real_model_puts_its_mass_on_the_cues_labels():
    model = Small("HuggingFaceTB/SmolLM2-135M-Instruct")
    result = finegrade.score("What is the capital of France?", "Paris.", model=model)
    assert [reading.readout for reading in result.readings] == ["exact"] * 4
    assert result.readings[3].prompt.endswith("Check the candidate.\n\nScore (0-9): ")
    assert result.readings[3].distributions[0].mass > 0.5
