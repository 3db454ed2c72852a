"""Watches a log that an agent is still writing, and scores each step once it is whole."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from finegrade.errors import InputError
from finegrade.trajectories import Step, Trajectory
from finegrade.verifier.progress import Progress
from finegrade.verifier.setup import Setup
from finegrade.verifier.steps import Prefixes, open_run
from finegrade.verifier.stopping import StopRule
from finegrade.verifier.tracking import Curve

POLL_S = 0.25
SETTLE_S = 5.0  # a turn's thinking, text and calls may be written one by one


class Follower:
    """Scores a log's steps as they come. `on_score` hears of each score."""

    def __init__(
        self,
        setup: Setup,
        path: Path,
        problem: str | None,
        on_score: Callable[[Curve], None],
        stop: StopRule | None = None,
        every: int = 1,
    ) -> None:
        self._curve: Curve | None = None
        self._setup, self._path, self._problem = setup, path, problem
        self._on_score, self._stop, self._every = on_score, stop, every
        self._run: Trajectory | None = None
        self._fault: InputError | None = None

    async def watch(self, idle: float) -> None:
        """Go on until the rule says stop, the budget is spent or the log is `idle` seconds old."""
        seen, changed = None, time.monotonic()
        while True:
            if (stamp := await asyncio.to_thread(_stamp, self._path)) != seen:
                seen, changed = stamp, time.monotonic()
                await self._read()
                quiet = 0.0
            else:
                quiet = time.monotonic() - changed
            if self._run and await self._catch_up(self._run, quiet, ended=quiet >= idle):
                return
            if quiet >= idle:
                if self._fault:
                    raise self._fault
                return
            await asyncio.sleep(POLL_S)

    async def result(self) -> Progress | None:
        """The curve up to its last finished checkpoint, or None if there is none."""
        if not (self._curve and self._curve.scores):
            return None
        self._curve.truncate(max(self._curve.scores))
        return self._curve.result()

    async def _read(self) -> None:
        """A log may be missing or half rewritten for now. That is an error only at the end."""
        try:
            self._run, self._fault = await asyncio.to_thread(open_run, self._path), None
        except InputError as error:
            if not (self._run or self._fault):
                logging.getLogger("finegrade").warning("Waiting for the log. %s", error)
            self._fault = error

    async def _catch_up(self, run: Trajectory, quiet: float, ended: bool) -> bool:
        """Score what is new or was rewritten. Gives whether to stop watching."""
        if self._curve is None:
            problem = self._problem or run.problem
            self._curve = await Curve.open(self._setup, problem, Prefixes(), self._stop)
        curve, steps = self._curve, run.steps
        pairs = enumerate(zip(curve.run.steps, steps, strict=False))
        curve.truncate(next((i for i, (old, new) in pairs if old != new), len(steps)))
        whole = len(steps) if ended or _is_whole(steps[-1], quiet) else len(steps) - 1
        for step in steps[len(curve.run) : whole]:
            curve.run.append(step)
            if len(curve.run) % self._every == 0 and await self._score(curve):
                return True
        return ended and len(steps) not in curve.scores and await self._score(curve)

    async def _score(self, curve: Curve) -> bool:
        await curve.try_score()
        self._on_score(curve)
        return curve.stops(self._stop) or curve.whole.budget_spent


def _is_whole(last: Step, quiet: float) -> bool:
    kinds = [block.kind for block in last.blocks]
    answers = kinds.count("result") + kinds.count("error")
    return answers >= kinds.count("call") and (answers > 0 or quiet >= SETTLE_S)


def _stamp(path: Path) -> list[tuple[int, int]]:
    """What changes whenever the file, or a file in the folder, is written."""
    with suppress(OSError):
        stats = map(Path.stat, (path, *path.rglob("*")))
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats]
    return []
