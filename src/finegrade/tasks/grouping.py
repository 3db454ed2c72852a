"""Gather the runs of each task, wherever they lie among the others."""

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator

from finegrade.tasks.task import Task
from finegrade.trajectories import Trajectory


def group_runs(runs: Iterable[Trajectory]) -> Iterator[Task]:
    """A task for each `task_id`, or for each problem where runs have none, as first seen.

    A task's last run may come last of all, so the runs wait on disk and not in memory.
    """
    from tempfile import TemporaryFile

    places: dict[str | bytes, list[int]] = defaultdict(list)
    with TemporaryFile() as spool:
        for run in runs:
            key = run.task_id or hashlib.sha256(run.problem.encode()).digest()
            places[key].append(spool.tell())
            pickle.dump(run, spool)

        def stored(place: int) -> Trajectory:
            spool.seek(place)
            run: Trajectory = pickle.load(spool)
            return run

        for position, (key, own) in enumerate(places.items()):
            group = tuple(map(stored, own))
            labels = tuple(run.label for run in group)
            yield Task(
                id=key if isinstance(key, str) else position,
                problem=next((run.problem for run in group if run.problem), ""),
                candidates=group,
                labels=labels if any(label is not None for label in labels) else None,
                sources=tuple(run.source for run in group),
            )
