from finegrade.selection.pointwise import pointwise
from finegrade.selection.protocol import Pool
from finegrade.selection.readings import best_first
from finegrade.testing.simulation import Noise, PlantedTask, play

ALONE, IN_PAIRS = [0.2, 1.0, 1.0, 0.9], [0.9, 0.3, 0.6, 0.8]


def read(ask):
    return tuple((ALONE if len(ask.slots) == 1 else IN_PAIRS)[c] for c in ask.slots)


def test_each_candidate_is_read_once_and_one_reading_gives_no_confidence():
    outcome, [wave] = play(pointwise(Pool((10,) * 4)), read)
    assert [ask.slots for ask in wave] == [(0,), (1,), (2,), (3,)]
    assert (outcome.scores, outcome.confidence) == (ALONE, None)


def test_a_look_at_the_top_reorders_only_the_top_and_leaves_rewards():
    outcome, (_, final) = play(pointwise(Pool((10,) * 4), top=2), read)
    assert {ask.slots for ask in final} == {(1, 2), (2, 1)}
    assert best_first(outcome.scores) == [2, 1, 3, 0]
    assert outcome.rewards == ALONE


def test_a_failed_look_at_the_top_keeps_the_first_order():
    strategy = pointwise(Pool((10,) * 4), top=3)
    outcome, _ = play(strategy, lambda ask: read(ask) if len(ask.slots) == 1 else None)
    assert outcome.scores == ALONE


def test_confidence_falls_as_repeats_disagree():
    quiet, loud = (
        play(pointwise(Pool((10,) * 4), repeats=4), PlantedTask(4, 1, 0, noise).read)[0].confidence
        for noise in (Noise(score=0.01, call=0), Noise(score=5))
    )
    assert quiet > 0.99 > 0.9 > loud
