"""Each candidate alone."""

from itertools import combinations

from finegrade.selection.protocol import Ask, Outcome, Pool, Strategy
from finegrade.selection.readings import Readings, best_first
from finegrade.selection.tournament import Tournament


def pointwise(pool: Pool, repeats: int = 1, top: int = 0) -> Strategy:
    """Score each candidate by itself, then let the best `top` meet in pairs, in both orders.

    A candidate's score is its reward. After a look at the top, those compared take the upper
    half of the range, in the order of their mean preference, and the rest the lower half.
    """
    alone = Readings(pool)
    yield from alone.take(
        Ask((candidate,), criterion, repeat)
        for repeat in range(min(repeats, pool.max_repeats or repeats))
        for criterion in range(len(pool.weights))
        for candidate in range(len(pool.sizes))
    )
    rewards = alone.rewards()
    final = Tournament(Readings(pool), 2 * repeats)
    finalists = best_first(rewards)[:top]
    yield from final.play(list(combinations(finalists, 2)))
    standings = final.standings()
    if not finalists or any(standings[finalist] is None for finalist in finalists):
        return alone.outcome(rewards)
    scores = [None if reward is None else reward / 2 for reward in rewards]
    for finalist in best_first(standings):
        scores[finalist] = (1 + (standings[finalist] or 0.0)) / 2
    return Outcome(scores, rewards, None)
