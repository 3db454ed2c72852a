import pytest

from finegrade import InputError, UnjudgedError
from finegrade.testing import ScriptedVerifier, assert_score

MODEL = ScriptedVerifier({"Paris": 0.9, "Lyon": 0.2})
CRITERIA = {"Facts": "The city is the right one.", "Brevity": "It is short."}


def test_a_pass_gives_the_score():
    score = assert_score("Capital?", "Paris", threshold=0.8, model=MODEL)
    assert score.value == pytest.approx(0.9)


def test_a_failure_shows_the_criteria_and_the_reasoning():
    with pytest.raises(AssertionError) as failure:
        assert_score("Capital?", "Lyon", threshold=0.8, criteria=CRITERIA, model=MODEL)
    message = str(failure.value)
    assert "0.200 is below the threshold 0.8" in message
    assert "0.200  Facts: The city is the right one.\n       A scripted analysis." in message
    assert "Brevity: It is short." in message


def test_a_direct_read_says_how_to_get_reasoning():
    with pytest.raises(AssertionError, match="reasoning=True"):
        assert_score("Capital?", "Lyon", threshold=0.8, reasoning=False, model=MODEL)


def test_an_outage_is_not_a_verdict():
    with pytest.raises(UnjudgedError):
        assert_score("Capital?", "Nice", threshold=0, model=MODEL)


@pytest.mark.parametrize("threshold", [float("nan"), 80, None])
def test_a_threshold_off_the_scale_is_refused(threshold):
    with pytest.raises(InputError, match="threshold"):
        assert_score("Capital?", "Paris", threshold=threshold, model=MODEL)
