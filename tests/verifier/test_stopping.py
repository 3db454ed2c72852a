import pytest

from finegrade import InputError, StopRule

SCORES = [0.1, 0.4, None, 0.41, 0.3, 0.05]


@pytest.mark.parametrize(
    ("rule", "step"),
    [
        (StopRule(), None),
        (StopRule(floor=0.2), 1),
        (StopRule(floor=0.2, start=2), 6),
        (StopRule(floor=0.05), None),
        (StopRule(patience=1), 5),
        (StopRule(patience=2), 6),
        (StopRule(patience=2, min_gain=0.05), 4),
    ],
)
def test_where_a_rule_stops(rule, step):
    assert rule.stops_at(range(1, 7), SCORES) == step


def test_patience_counts_steps_not_checkpoints():
    assert StopRule(patience=10).stops_at([5, 10, 15, 20], [0.5] * 4) == 15


def test_a_rule_is_saved_and_loaded(tmp_path):
    rule, path = StopRule(0.123456789, 3, 0.1, 2, "m", ("c",)), tmp_path / "rule.json"
    StopRule().save(path)
    rule.save(path)
    assert StopRule.load(path) == rule


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1]", "cannot be read"),
        ('{"floor": 0.1}', "fit-stop"),
        ('{"finegrade": 99, "kind": "stop-rule"}', "newer"),
        ('{"finegrade": 1, "kind": "stop-rule", "flor": 0.1}', "flor"),
        ('{"finegrade": 1, "kind": "stop-rule", "floor": 5}', "from 0 to 1"),
    ],
)
def test_any_other_file_is_refused_and_left_as_it_is(tmp_path, text, message):
    path = tmp_path / "rule.json"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        StopRule.load(path)
    with pytest.raises(InputError, match="another file"):
        StopRule().save(path)
    assert path.read_text() == text
