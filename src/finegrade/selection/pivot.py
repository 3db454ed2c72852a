"""The probabilistic pivot tournament of LLM-as-a-Verifier (arXiv 2607.05391)."""

import random
from collections.abc import Sequence
from itertools import combinations

from finegrade.selection.protocol import Pool, Strategy
from finegrade.selection.readings import Readings, best_first
from finegrade.selection.tournament import Pair, Tournament


def pivot(
    pool: Pool, repeats: int = 4, pivots: int = 2, ring: Sequence[Pair] | None = None
) -> Strategy:
    """Compare the neighbours of a ring, then everyone with the ring's leaders.

    `ring` gives the first round's pairs; by default they follow a random cycle.
    """
    everyone = range(len(pool.sizes))
    if ring is None:
        cycle = random.Random(pool.seed).sample(everyone, len(everyone))
        ring = list(zip(cycle, cycle[1:] + cycle[:1], strict=True))
    readings = Readings(pool)
    tournament = Tournament(readings, repeats)
    yield from tournament.play(ring)
    leaders = sorted(best_first(tournament.standings())[:pivots])
    challenges = [(rival, lead) for rival in everyone if rival not in leaders for lead in leaders]
    yield from tournament.play([*combinations(leaders, 2), *challenges])
    return readings.outcome(tournament.standings())
