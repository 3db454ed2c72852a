"""What every strategy promises."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.selection.adaptive import adaptive
from finegrade.selection.pivot import pivot
from finegrade.selection.pointwise import pointwise
from finegrade.selection.protocol import Pool
from finegrade.selection.readings import best_first
from finegrade.selection.round_robin import round_robin
from finegrade.testing.simulation import PlantedTask, play

STRATEGIES = {
    "adaptive": adaptive,
    "adaptive-rank": partial(adaptive, rank=True),
    "pivot": pivot,
    "round-robin": round_robin,
    "pointwise": pointwise,
    "pointwise-top": partial(pointwise, repeats=2, top=3),
}
pytestmark = pytest.mark.parametrize("strategy", STRATEGIES.values(), ids=STRATEGIES)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    sizes=st.lists(st.sampled_from([0, 10, 90_000]), min_size=2, max_size=24),
    weights=st.sampled_from([(1.0,), (0.9, 0.1), (0.2, 0.3, 0.5)]),
    max_repeats=st.sampled_from([None, 1, 2]),
    failing=st.sampled_from([0, 0.3, 0.9]),
    extreme=st.booleans(),
    rng=st.randoms(use_true_random=True),
)
def test_asks_are_new_and_valid_and_only_the_unread_lack_a_score(
    strategy, sizes, weights, max_repeats, failing, extreme, rng
):
    pool, read = Pool(tuple(sizes), weights, max_repeats=max_repeats), set()

    def answer(ask):
        if rng.random() < failing:
            return None
        read.update(ask.slots)
        return tuple(float(rng.random() < 0.8) if extreme else rng.random() for _ in ask.slots)

    outcome, waves = play(strategy(pool), answer)
    asks = [ask for wave in waves for ask in wave]
    assert all(waves) and len(set(asks)) == len(asks)
    assert all(len(set(ask.slots)) == len(ask.slots) for ask in asks)
    assert max_repeats is None or max(ask.repeat for ask in asks) < max_repeats
    for values in (outcome.scores, outcome.rewards):
        assert len(values) == len(sizes)
        assert all(0 <= value <= 1 for value in values if value is not None)
    assert set(best_first(outcome.scores)) == read
    assert outcome.confidence is None or 0 <= outcome.confidence <= 1


def test_the_same_seed_gives_the_same_asks_and_outcome(strategy):
    task, pool = PlantedTask(7, 2, seed=1), Pool((10,) * 7, (0.5, 0.5), seed=-3)
    assert play(strategy(pool), task.read) == play(strategy(pool), task.read)


def test_when_every_reading_fails_nothing_gets_a_number_and_it_ends_at_once(strategy):
    outcome, waves = play(strategy(Pool((10,) * 8, (1 / 3,) * 3)), lambda ask: None)
    assert outcome.scores == outcome.rewards == [None] * 8
    assert outcome.confidence is None
    assert len(waves) == 1


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_rewards_stay_on_the_verifiers_scale(strategy, level):
    outcome, _ = play(
        strategy(Pool((10,) * 3)), lambda ask: tuple(level + c / 100 for c in ask.slots)
    )
    assert outcome.rewards == pytest.approx([level, level + 0.01, level + 0.02])


def test_equal_candidates_tie_though_the_verifier_favours_slot_a(strategy):
    outcome, _ = play(strategy(Pool((10, 10))), lambda ask: (0.8, 0.5)[: len(ask.slots)])
    assert outcome.scores[0] == pytest.approx(outcome.scores[1])


def test_the_weightier_criterion_decides(strategy):
    quality = [(0.9, 0.1), (0.5, 0.9)]

    def read(ask):
        return tuple(quality[c][ask.criterion] for c in ask.slots)

    for weights, winner in (((0.9, 0.1), 0), ((0.5, 0.5), 1)):
        assert best_first(play(strategy(Pool((10, 10), weights)), read)[0].scores)[0] == winner


def test_missing_a_harsh_criterion_is_no_advantage(strategy):
    quality = [0.8, 0.9, 0.7]

    def read(ask):
        if 0 in ask.slots and ask.criterion == 1:
            return None
        return tuple(quality[c] - 0.6 * ask.criterion for c in ask.slots)

    outcome, _ = play(strategy(Pool((10,) * 3, (0.5, 0.5))), read)
    assert best_first(outcome.scores)[0] == 1
    assert outcome.rewards == pytest.approx([0.5, 0.6, 0.4], abs=1e-6)
