"""A real verifier's recorded scores, drawn again in answer to any ask.

The file holds `{"tasks": {name: {"labels": [...], "readings": [...]}}}`, where a reading is
`[criterion, candidate in slot A, candidate in slot B, score A, score B]`, with null scores for a
reply that held no verdict.
"""

import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from finegrade.selection.protocol import Ask, Scores


class RecordedTask:
    """One recorded task, with its candidates in an order that the seed sets."""

    def __init__(self, source: dict[str, Any], seed: int) -> None:
        self.seed, count = seed, len(source["labels"])
        place = random.Random(seed).sample(range(count), count)
        self.right = [bool(source["labels"][place.index(c)]) for c in range(count)]
        self._calls: dict[Ask, list[tuple[float, ...]]] = defaultdict(list)
        self._own: dict[Ask, list[float]] = defaultdict(list)
        for criterion, a, b, *scores in source["readings"]:
            if None not in scores:
                self._calls[Ask((place[a], place[b]), criterion)].append(tuple(scores))
                self._own[Ask((place[a],), criterion)].append(scores[0])
                self._own[Ask((place[b],), criterion)].append(scores[1])
        self.truth = [
            fmean(s for ask, own in self._own.items() if ask.slots == (c,) for s in own)
            for c in range(count)
        ]

    def read(self, ask: Ask) -> Scores:
        """A recorded call on this pair in either order, or else each one's score against others."""
        rng = random.Random(f"{self.seed} {ask}")
        for step in (1, -1):
            if calls := self._calls.get(Ask(ask.slots[::step], ask.criterion)):
                return rng.choice(calls)[::step]
        return tuple(rng.choice(self._own[Ask((c,), ask.criterion)]) for c in ask.slots)


def recorded_tasks(path: Path, count: int, seed: int = 0) -> list[RecordedTask]:
    """Go round the file's tasks until there are `count`."""
    sources = list(json.loads(path.read_text())["tasks"].values())
    return [RecordedTask(sources[n % len(sources)], seed + n) for n in range(count)]
