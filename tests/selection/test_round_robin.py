from itertools import permutations

from finegrade.selection.protocol import Pool
from finegrade.selection.readings import best_first
from finegrade.selection.round_robin import round_robin
from finegrade.testing.simulation import play


def test_every_pair_is_read_in_both_orders_and_slot_bias_cancels():
    quality = [0.3, 0.52, 0.5, 0.51]
    outcome, [wave] = play(
        round_robin(Pool((10,) * 4), repeats=2),
        lambda ask: (quality[ask.slots[0]] + 0.4, quality[ask.slots[1]]),
    )
    assert sorted(ask.slots for ask in wave) == sorted(2 * list(permutations(range(4), 2)))
    assert best_first(outcome.scores) == [1, 3, 2, 0]


def test_the_first_asks_cover_everyone():
    wave = next(round_robin(Pool((10,) * 9, (0.5, 0.5))))
    assert {candidate for ask in wave[:8] for candidate in ask.slots} == set(range(9))
