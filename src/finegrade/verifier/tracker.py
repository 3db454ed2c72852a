"""Follows a run while it happens."""

import asyncio
import os
from typing import Any

from finegrade.bridge import blocking, bridged
from finegrade.errors import InputError
from finegrade.verifier.options import Options
from finegrade.verifier.progress import Progress
from finegrade.verifier.steps import Prefixes, open_step
from finegrade.verifier.stopping import StopRule
from finegrade.verifier.tracking import Curve, progress_setup


class ProgressTracker:
    """Give it each step as it happens, and it scores the run so far.

    It takes the options of `track`, and one budget covers all its updates. `stop` is a StopRule
    or its file: it sets `should_stop`, and what to do then is up to the caller.
    """

    def __init__(
        self, problem: str, *, stop: StopRule | str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        self.problem = problem
        self.stop = stop if isinstance(stop, StopRule | None) else StopRule.load(stop)
        self._setup = progress_setup(Options().but(**options))
        self._run = Prefixes()
        self._curve: Curve | None = None
        self._turn = asyncio.Lock()

    @property
    def steps(self) -> list[int]:
        """The steps that were scored, counted from 1."""
        return list(self._curve.scores) if self._curve else []

    @property
    def scores(self) -> list[float | None]:
        """The score of each of `steps`."""
        return list(self._curve.scores.values()) if self._curve else []

    @property
    def should_stop(self) -> bool:
        """Whether the stop rule has said stop. With no rule, never."""
        return self._curve is not None and self._curve.stops(self.stop)

    @bridged
    async def aupdate(self, step: Any, images: Any = None) -> float:
        """Add a step, with any images of it, and score the run so far.

        If it raises, the step is not stored: call it again, or `add` the step with no score.
        """
        async with self._turn:
            curve, count = await self._open(), len(self._run)
            self._run.append(await asyncio.to_thread(open_step, step, images))
            try:
                return await curve.score()
            except BaseException:
                curve.truncate(count)
                raise

    @bridged
    async def aadd(self, step: Any, images: Any = None) -> None:
        """Add a step without scoring it. It costs nothing, and later updates see it."""
        async with self._turn:
            self._run.append(await asyncio.to_thread(open_step, step, images))

    update = blocking(aupdate)
    add = blocking(aadd)

    def result(self) -> Progress:
        """The curve so far, with its readings and usage."""
        if self._curve is None or not self._curve.scores:
            raise InputError("No step has been scored yet. Call `update` first.")
        return self._curve.result()

    async def _open(self) -> Curve:
        if self._curve is None:
            self._curve = await Curve.open(self._setup, self.problem, self._run, self.stop)
        return self._curve
