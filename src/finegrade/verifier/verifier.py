"""The Verifier: each call is written once, async, and has a sync twin."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from finegrade.bridge import Work, blocking, bridged
from finegrade.errors import VerifierError
from finegrade.tasks import Task
from finegrade.usage import Usage
from finegrade.verifier import choosing, scoring
from finegrade.verifier.batch import in_order
from finegrade.verifier.candidates import listed, open_case
from finegrade.verifier.forecast import Rehearsal
from finegrade.verifier.judge import Judge
from finegrade.verifier.options import Options
from finegrade.verifier.results import Comparison, Score, Selection
from finegrade.verifier.setup import Setup
from finegrade.verifier.ticker import ticking

T = TypeVar("T")
TaskLike = Task | tuple[str | None, Sequence[Any]]


class Verifier:
    """Scores, compares and selects. Its options are defaults that each call may override."""

    def __init__(self, model: Any = None, **options: Any) -> None:
        self.options = Options().but(model=model, **options)

    @bridged
    async def ascore(self, problem: str | None, candidate: Any, **options: Any) -> Score:
        """One candidate's reward, in [0, 1]."""
        return await _judged(self.setup(**options), problem, [candidate], scoring.score)

    @bridged
    async def acompare(self, problem: str | None, a: Any, b: Any, **options: Any) -> Comparison:
        """The rewards of two candidates that are shown together, in both orders."""
        return await _judged(self.setup(**options), problem, [a, b], scoring.compare)

    @bridged
    async def aselect(
        self, problem: str | None, candidates: Iterable[Any], **options: Any
    ) -> Selection:
        """The best of the candidates, with a ranking of them all."""
        return await select_task(self.setup(**options), (problem, listed(candidates)))

    @bridged
    async def aestimate(
        self, problem: str | None, candidates: Iterable[Any], call: str = "select", **options: Any
    ) -> Usage:
        """About what `call` ("select", "score" or "compare") would cost. It sends no prompt."""
        setup, candidates = self.setup(**options), listed(candidates)
        case = await open_case(problem, candidates, setup.options.images)
        judge = Rehearsal(await Judge.open(setup, case))
        match call:
            case "select":
                await choosing.select(judge, candidates)
            case _:
                await {"score": scoring.score, "compare": scoring.compare}[call](judge)
        return judge.tally.total

    score = blocking(ascore)
    compare = blocking(acompare)
    select = blocking(aselect)
    estimate = blocking(aestimate)

    def select_many(
        self, tasks: Iterable[TaskLike], **options: Any
    ) -> Iterator[Selection | VerifierError]:
        """A selection for each `(problem, candidates)`, in order, or the error that it met.

        The tasks run at once, under one limit and one budget, and may be of any number.
        """
        setup = self.setup(**options)
        with closing(in_order(tasks, partial(select_task, setup), setup.window)) as futures:
            for future in futures:
                yield future.result()

    async def aselect_many(
        self, tasks: Iterable[TaskLike], **options: Any
    ) -> AsyncIterator[Selection | VerifierError]:
        """The async twin of `select_many`."""
        setup, home = self.setup(**options), asyncio.get_running_loop()
        with closing(in_order(tasks, partial(select_task, setup), setup.window, home)) as futures:
            for future in futures:
                yield await asyncio.wrap_future(future)

    def setup(self, **options: Any) -> Setup:
        """This verifier's options, with these changes, checked and resolved."""
        return Setup(self.options.but(**options))


async def select_task(setup: Setup, task: TaskLike) -> Selection:
    if isinstance(task, Task):
        problem, given, images = task.problem, task.candidates, task.images or None
    else:
        (problem, given), images = task, None  # type: ignore[assignment]
    candidates = listed(given)
    return await _judged(
        setup, problem, candidates, lambda judge: choosing.select(judge, candidates), images
    )


async def _judged(
    setup: Setup,
    problem: str | None,
    candidates: Sequence[Any],
    call: Callable[[Judge], Work[T]],
    images: Any = None,
) -> T:
    case = await open_case(problem, candidates, setup.options.images if images is None else images)
    judge = await Judge.open(setup, case)
    with ticking(setup.options.progress) as judge.on_reading:
        return await call(judge)
