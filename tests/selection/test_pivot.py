import json
from collections import defaultdict
from pathlib import Path

import pytest

from finegrade.selection.pivot import pivot
from finegrade.selection.protocol import Pool
from finegrade.selection.readings import best_first
from finegrade.testing.simulation import play

RECORDED = Path(__file__).parents[3] / "shared/data/recorded-terminal-bench-2.0.json"
THIRDS = (1 / 3,) * 3


def replay(task):
    """The recording holds each comparison in one order, so a swapped turn reads it mirrored."""
    calls = defaultdict(list)
    for criterion, a, b, *scores in task["readings"]:
        calls[(a, b), criterion].append(tuple(0.5 if s is None else s for s in scores))

    def read(ask):
        step = -1 if ask.repeat % 2 else 1
        return calls[ask.slots[::step], ask.criterion][ask.repeat][::step]

    return read


@pytest.mark.skipif(not RECORDED.exists(), reason="needs the paper's recorded scores")
def test_picks_right_on_15_of_the_papers_20_recorded_tasks():
    tasks = json.loads(RECORDED.read_text())["tasks"].values()
    right = 0
    for task in tasks:
        ring = [tuple(pair) for pair in task["ring"]]
        outcome, _ = play(pivot(Pool((1,) * 5, THIRDS), repeats=8, ring=ring), replay(task))
        right += task["labels"][best_first(outcome.scores)[0]]
    assert (right, len(tasks)) == (15, 20)


def test_a_ring_puts_everyone_in_each_slot_once_then_the_leaders_meet_all():
    _, (ring, final) = play(
        pivot(Pool((1,) * 8), repeats=1), lambda ask: tuple(c / 8 for c in ask.slots)
    )
    for slot in (0, 1):
        assert sorted(ask.slots[slot] for ask in ring) == list(range(8))
    assert len({ask.slots[1] for ask in final}) == 2
    assert len(final) <= 2 * 6 + 1


def test_a_given_ring_is_followed_and_odd_repeats_swap_the_slots():
    strategy = pivot(Pool((1, 1, 1)), repeats=2, ring=[(0, 1), (1, 2), (2, 0)])
    assert [ask.slots for ask in next(strategy)] == [(0, 1), (1, 2), (2, 0), (1, 0), (2, 1), (0, 2)]
