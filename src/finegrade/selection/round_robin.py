"""Every candidate against every other."""

from finegrade.selection.protocol import Pool, Strategy
from finegrade.selection.readings import Readings
from finegrade.selection.tournament import Tournament


def round_robin(pool: Pool, repeats: int = 1) -> Strategy:
    """Read every pair `repeats` times in each order."""
    count = len(pool.sizes)
    # Neighbours come first, so that a budget which cuts the wave short leaves no one out.
    pairs = [(a, a + gap) for gap in range(1, count) for a in range(count - gap)]
    readings = Readings(pool)
    tournament = Tournament(readings, 2 * repeats)
    yield from tournament.play(pairs)
    return readings.outcome(tournament.standings())
