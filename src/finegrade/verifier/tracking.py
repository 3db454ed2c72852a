"""Scores the prefixes of a run, in turn, so that a prompt cache holds each for the next."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from typing import Any

from finegrade.bridge import Work
from finegrade.errors import InputError, UnjudgedError, VerifierError
from finegrade.trajectories import Trajectory
from finegrade.verifier.batch import in_order
from finegrade.verifier.candidates import listed, open_case
from finegrade.verifier.forecast import Rehearsal
from finegrade.verifier.judge import Judge
from finegrade.verifier.options import Options
from finegrade.verifier.progress import Progress, StepReading, value_order_correlation
from finegrade.verifier.scoring import reward, rewards_by_criterion
from finegrade.verifier.setup import Setup
from finegrade.verifier.steps import Prefixes, open_run
from finegrade.verifier.stopping import StopRule
from finegrade.verifier.ticker import ticking

FIRST_FAILURES = 5  # so many checkpoints with no score, and none with one: the verifier is down


def progress_setup(options: Options) -> Setup:
    """The options resolved, with the `progress` rubric unless they name another."""
    criteria = "progress" if options.criteria is None else None
    return Setup(options.but(criteria=criteria), partial=True)


class Curve:
    """A growing run and its scores so far."""

    def __init__(self, whole: Judge, run: Prefixes) -> None:
        self.whole, self.run = whole, run  # `whole` gathers the evidence of every checkpoint
        self.scores: dict[int, float | None] = {}

    @classmethod
    async def open(
        cls,
        setup: Setup,
        problem: str | None,
        run: Prefixes,
        stop: StopRule | None = None,
        kind: type[Judge] = Judge,
    ) -> "Curve":
        case = await open_case(problem, [], setup.options.images)
        whole = await kind.open(setup, replace(case, growing=True))
        if stop:
            about = whole.evidence()
            stop.check(about["model"], about["criteria"])
        return cls(whole, run)

    async def score(self, on_reading: Callable[[], None] = lambda: None) -> float:
        """Score the run as it stands. It holds no later step, so not even fitting can see one."""
        judge, step = self._judge(), len(self.run)
        judge.on_reading = on_reading
        try:
            (by_criterion,) = await rewards_by_criterion(judge, [(0,)])
        finally:
            self.whole.readings += (StepReading.of(r, step, self.run.parts) for r in judge.readings)
            self.whole.budget_spent |= judge.budget_spent
        score = self.scores[step] = reward(judge, 0, by_criterion)
        return score

    async def try_score(self, on_reading: Callable[[], None] = lambda: None) -> float | None:
        """As `score`, but a failure leaves a gap in the curve."""
        try:
            return await self.score(on_reading)
        except UnjudgedError:
            self.scores[len(self.run)] = None
            if len(self.scores) >= FIRST_FAILURES and set(self.scores.values()) == {None}:
                raise
            return None

    def truncate(self, count: int) -> None:
        """Forget the steps after the first `count`, with their scores."""
        if count < len(self.run):
            self.run.truncate(count)
            self.scores = {step: score for step, score in self.scores.items() if step <= count}

    def stops(self, rule: StopRule | None) -> bool:
        return bool(rule and rule.stops_at(list(self.scores), list(self.scores.values())))

    def result(self, checkpoints: Collection[int] | None = None) -> Progress:
        judge = self._judge()
        judge.readings, judge.budget_spent = self.whole.readings, self.whole.budget_spent
        if set(self.scores.values()) <= {None}:
            raise judge.failure("any step")
        steps = sorted(self.scores if checkpoints is None else checkpoints)
        scores = [self.scores[step] for step in steps]
        gaps = ", ".join(str(step) for step, score in self.scores.items() if score is None)
        return Progress(
            steps=steps,
            scores=scores,
            final=self.scores.get(len(self.run)),
            voc=value_order_correlation(scores),
            **judge.evidence([f"These steps have no score: {gaps}."] if gaps else []),
        )

    def _judge(self) -> Judge:
        return self.whole.turned_to(replace(self.whole.case, candidates=[self.run.content]))


async def track(
    setup: Setup,
    problem: str | None,
    steps: Any,
    checkpoint_steps: Any = None,
    stop: StopRule | None = None,
    kind: type[Judge] = Judge,
) -> Progress:
    """The whole curve. `stop` ends nothing here: it is only checked against the verifier."""
    run = await asyncio.to_thread(open_run, steps)
    last = len(run.steps)
    checkpoints = _checkpoints(checkpoint_steps, last)
    curve = await Curve.open(setup, problem or run.problem, Prefixes(), stop, kind)
    for_real = kind is Judge
    if for_real and (engines := setup.engines()):  # they cannot see the steps ahead
        rehearsed = await track(setup, problem, run, checkpoints, kind=Rehearsal)
        for engine in engines:
            engine.forecast(rehearsed.usage.uncached_input_tokens)
    with ticking(for_real and setup.options.progress) as tick:
        for number, step in enumerate(run.steps, 1):
            curve.run.append(step)
            if number in checkpoints or number == last:
                await curve.try_score(tick)
    return curve.result(checkpoints)


def track_many(
    setup: Setup,
    runs: Iterable[Trajectory],
    problem: str | None = None,
    every: int = 1,
    stop: StopRule | None = None,
    kind: type[Judge] = Judge,
) -> Iterator[tuple[Trajectory, Progress | VerifierError]]:
    """Each run with its curve or its error, in order, scored at `every` steps and at its last."""

    def work(run: Trajectory) -> Work[Progress]:
        last = len(run.steps)
        return track(setup, problem, run, {*range(every, last, every), last}, stop, kind)

    # Runs that take turns on one engine would push each other's prefixes out of its memory.
    with closing(in_order(runs, work, 1 if setup.engines() else setup.window)) as started:
        for run, future in started:
            yield run, future.result()


def _checkpoints(given: Any, last: int) -> Collection[int]:
    if given is None:
        return range(1, last + 1)
    steps = listed(given, "checkpoint_steps")
    for step in steps:
        if isinstance(step, bool) or not isinstance(step, Integral) or not 1 <= int(step) <= last:
            raise InputError(f"A checkpoint must be a step from 1 to {last}, not {step!r}.")
    return set(map(int, steps))
