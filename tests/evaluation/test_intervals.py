import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from finegrade.evaluation.intervals import auroc, figure, mean, p_value, ratio


def test_a_mean_has_students_interval():
    values = np.array([3.0, 5, 4, 9, 1])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean(values) == pytest.approx({"value": 4.4, "low": expected.low, "high": expected.high})


def test_a_few_tasks_that_agree_leave_room_for_doubt():
    assert mean(np.ones(5), share=True) == pytest.approx(
        {"value": 1, "low": 0.5655, "high": 1}, abs=1e-4
    )
    assert mean(np.ones(5)) == {"value": 1, "low": None, "high": None}
    assert mean(np.array([])) is None


def test_intervals_cover_the_truth_when_a_tasks_pairs_go_together():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(600):
        pairs = rng.integers(1, 20, 40).astype(float)
        right = rng.binomial(pairs.astype(int), rng.beta(0.7, 0.3, 40)).astype(float)
        found = ratio(right, pairs, share=True)
        covered += found["low"] <= 0.7 <= found["high"]
    assert 0.92 <= covered / 600 <= 0.98


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 5)), max_size=30))
def test_auroc_and_its_interval_equal_a_count_of_all_pairs(rows):
    def counted(kept):
        wins = [np.sign(a - b) / 2 + 0.5 for a, ok, _ in kept if ok for b, no, _ in kept if not no]
        return np.mean(wins) if wins else np.nan

    left_out = [counted([row for row in rows if row[2] != task]) for task in {r[2] for r in rows}]
    expected = figure(counted(rows), np.array(left_out), share=True)
    columns = (
        np.array([row[i] for row in rows], kind) for i, kind in enumerate((float, bool, int))
    )
    assert auroc(*columns) == (expected and pytest.approx(expected))


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (7, 3), (3, 3), (30, 18), (620, 560)])
def test_the_paired_test_is_the_sign_test_on_wins_and_losses(wins, losses):
    differences = np.array([1.0] * wins + [-1.0] * losses + [0.0] * 50)
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert p_value(differences) == pytest.approx(expected, abs=0.01)


def test_no_difference_is_no_evidence():
    assert p_value(np.zeros(9)) == 1
