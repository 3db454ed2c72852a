import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade import InputError
from finegrade.scales import LETTERS, load_scale


@pytest.mark.parametrize(
    ("spec", "best", "worst", "size"),
    [
        ("A-T", "A", "T", 20),
        ("a - e", "A", "E", 5),
        (2, "A", "B", 2),
        ("7", "A", "G", 7),
        ("0-9", "9", "0", 10),
        ("1-5", "5", "1", 5),
        ("1-10", "10", "1", 10),
        ("1-20", "20", "1", 20),
        ("Yes/No", "Yes", "No", 2),
        ({"bad": 1, "fine": 2, "good": 3}, "good", "bad", 3),
        ("bad=0, good=1", "good", "bad", 2),
    ],
)
def test_scales_run_from_best_to_worst(spec, best, worst, size):
    scale = load_scale(spec)
    assert (scale.labels[0], scale.labels[-1], len(scale.labels)) == (best, worst, size)
    assert (scale.values[0], scale.values[-1]) == (1, 0)


def test_values_within_the_unit_range_are_kept():
    assert load_scale({"fair": 0.4, "good": 0.9}).values == (0.9, 0.4)


@pytest.mark.parametrize(
    "spec",
    [
        *(1, 21, "A-Z", "5-1", "0-999", "stars", ["good", "bad"], "good=high,bad=low"),
        *({"a": 1}, {"a": 1, "b": math.nan}, {"a": 1, "A": 0}, {"<b>": 1, "c": 0}),
    ],
)
def test_bad_scales_are_refused(spec):
    with pytest.raises(InputError):
        load_scale(spec)


def test_a_distribution_has_its_mean_spread_and_mass():
    found = LETTERS.distribution({"A": 0.2, "T": 0.6})
    assert (found.value, found.mass, found.label) == (0.25, 0.8, "T")
    assert found.spread == pytest.approx(math.sqrt(0.25 * 0.75))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.sampled_from(LETTERS.labels), st.floats(1e-9, 0.05), min_size=1))
def test_the_mean_lies_between_the_labels_that_have_mass(masses):
    found = LETTERS.distribution(masses)
    values = [LETTERS.value_of(label) for label in masses]
    assert min(values) - 1e-9 <= found.value <= max(values) + 1e-9
    assert sum(found.probabilities.values()) == pytest.approx(1)
