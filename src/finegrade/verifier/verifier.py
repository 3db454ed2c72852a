"""The Verifier: each call is written once, async, and has a sync twin."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from finegrade.bridge import blocking, bridged
from finegrade.errors import InputError, VerifierError
from finegrade.usage import Usage
from finegrade.verifier import audit, scoring, tracking
from finegrade.verifier.batch import in_order
from finegrade.verifier.calls import CALLS, TaskLike, in_hand, perform, rehearse
from finegrade.verifier.forecast import Rehearsal
from finegrade.verifier.generation import BestOf, Sampling, sample_and_select
from finegrade.verifier.generators import GeneratorLike
from finegrade.verifier.options import Options
from finegrade.verifier.progress import Progress
from finegrade.verifier.results import Comparison, Score, Selection
from finegrade.verifier.setup import Setup
from finegrade.verifier.tracker import ProgressTracker


class Verifier:
    """Scores, compares and selects. Its options are defaults that each call may override."""

    def __init__(self, model: Any = None, **options: Any) -> None:
        self.options = Options().but(model=model, **options)

    @bridged
    async def ascore(self, problem: str | None, candidate: Any, **options: Any) -> Score:
        """One candidate's reward, in [0, 1]."""
        return await perform(self.setup(**options), scoring.score, (problem, [candidate]))

    @bridged
    async def acompare(self, problem: str | None, a: Any, b: Any, **options: Any) -> Comparison:
        """The rewards of two candidates, with no advantage to the one that is given first."""
        return await perform(self.setup(**options), scoring.compare, (problem, [a, b]))

    @bridged
    async def aselect(
        self, problem: str | None, candidates: Sequence[Any], **options: Any
    ) -> Selection:
        """The best of the candidates, with a ranking of them all."""
        return await perform(self.setup(**options), audit.select, (problem, candidates))

    @bridged
    async def abest_of(
        self,
        problem: str,
        generator: GeneratorLike | Sequence[GeneratorLike] | None = None,
        n: int = 5,
        *,
        good_enough: float | None = None,
        round_size: int | None = None,
        max_tokens: int = 4096,
        temperature: float = 1.0,
        **options: Any,
    ) -> BestOf:
        """The best of `n` answers from a model or a function, or from several that take turns.

        With `good_enough`, it samples `round_size` at a time, until one has that reward.
        """
        sampling = Sampling(n, good_enough, round_size, max_tokens, temperature)
        return await sample_and_select(self.options.but(**options), problem, generator, sampling)

    @bridged
    async def atrack(
        self,
        problem: str | None,
        steps: Any,
        checkpoint_steps: Iterable[int] | None = None,
        **options: Any,
    ) -> Progress:
        """The run's score after each step, or after those in `checkpoint_steps` (from 1)."""
        setup = tracking.progress_setup(self.options.but(**options))
        return await tracking.track(setup, problem, steps, checkpoint_steps)

    def tracker(self, problem: str, **options: Any) -> ProgressTracker:
        """A ProgressTracker with this verifier's options."""
        return ProgressTracker(problem, **vars(self.options) | options)

    @bridged
    async def aestimate(
        self, problem: str | None, candidates: Sequence[Any], call: str = "select", **options: Any
    ) -> Usage:
        """About what `call` would cost, with no prompt sent. "track" takes a run's steps."""
        if call == "track":
            setup = tracking.progress_setup(self.options.but(**options))
            return (await tracking.track(setup, problem, candidates, kind=Rehearsal)).usage
        if call not in CALLS:
            raise InputError(f"`call` must be {', '.join(CALLS)} or track, not {call!r}.")
        return await rehearse(self.setup(**options), CALLS[call], (problem, candidates))

    score = blocking(ascore)
    compare = blocking(acompare)
    select = blocking(aselect)
    best_of = blocking(abest_of)
    track = blocking(atrack)
    estimate = blocking(aestimate)

    def select_many(
        self, tasks: Iterable[TaskLike], **options: Any
    ) -> Iterator[Selection | VerifierError]:
        """A selection for each `(problem, candidates)`, in order, or the error that it met.

        The tasks run at once, under one limit and one budget, and may be of any number.
        """
        setup = self.setup(**options)
        work = partial(perform, setup, audit.select)
        with closing(in_order(map(in_hand, tasks), work, setup.window)) as started:
            for _, future in started:
                yield future.result()

    async def aselect_many(
        self, tasks: Iterable[TaskLike], **options: Any
    ) -> AsyncIterator[Selection | VerifierError]:
        """The async twin of `select_many`."""
        setup, home = self.setup(**options), asyncio.get_running_loop()
        work = partial(perform, setup, audit.select)
        with closing(in_order(map(in_hand, tasks), work, setup.window, home)) as started:
            for _, future in started:
                yield await asyncio.wrap_future(future)

    def setup(self, **options: Any) -> Setup:
        """This verifier's options, with these changes, checked and resolved."""
        return Setup(self.options.but(**options))
