"""Samples candidates, and keeps the best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from finegrade.backends.protocol import Request
from finegrade.content import Content, Image, text_of
from finegrade.errors import InputError, RequestError, UnchosenError, UnjudgedError, VerifierError
from finegrade.scheduler import gather
from finegrade.usage import Tally, Usage
from finegrade.verifier import audit, scoring
from finegrade.verifier.candidates import Case, is_empty, listed, open_case
from finegrade.verifier.generators import Generator, GeneratorLike, Sample, open_generator
from finegrade.verifier.judge import Judge, log_once
from finegrade.verifier.options import Options
from finegrade.verifier.results import Selection
from finegrade.verifier.setup import Setup
from finegrade.verifier.ticker import ticking

MAX_SAMPLES = 1000


@dataclass(frozen=True, kw_only=True)
class BestOf(Selection):
    """A selection among samples. `usage` is the sum of generating and verifying."""

    generators: list[str]  # which one made each candidate
    generation_usage: Usage = field(repr=False)
    verification_usage: Usage = field(repr=False)


@dataclass(frozen=True)
class Sampling:
    """How many candidates to make, and when to stop."""

    n: int
    good_enough: float | None
    round_size: int | None
    max_tokens: int
    temperature: float

    def __post_init__(self) -> None:
        for name, most in (("n", MAX_SAMPLES), ("round_size", MAX_SAMPLES), ("max_tokens", 10**7)):
            count = getattr(self, name)
            if (count is not None or name != "round_size") and not (
                type(count) is int and 1 <= count <= most
            ):
                raise InputError(f"`{name}` must be a whole number from 1 to {most:,}: {count!r}.")
        for name, most in (("good_enough", 1), ("temperature", 2)):
            number = getattr(self, name) or 0
            if not (isinstance(number, int | float) and 0 <= number <= most):
                raise InputError(f"`{name}` must be a number from 0 to {most}, not {number!r}.")
        if self.round_size and self.good_enough is None:
            raise InputError("`round_size` needs `good_enough`, the reward at which to stop.")

    def rounds(self) -> Iterator[range]:
        size = self.n if self.good_enough is None else self.round_size or 1
        return (range(start, min(start + size, self.n)) for start in range(0, self.n, size))


async def sample_and_select(
    options: Options,
    problem: str,
    generator: GeneratorLike | Sequence[GeneratorLike] | None,
    sampling: Sampling,
) -> BestOf:
    if sampling.good_enough is not None and not (options.strategy or options.pivots):
        options = options.but(strategy="pointwise")  # the rounds have paid for its readings
    setup = Setup(options)
    # The verifier is opened first, so that a wrong setting shows before any sample is paid for.
    judge = await Judge.open(setup, await open_case(problem, [], options.images))
    tally = Tally()
    given = listed(generator if isinstance(generator, list | tuple) else [generator], "generators")
    if len(given) > sampling.n:
        raise InputError(f"`n` must be at least the number of generators, {len(given)}.")
    pool = _Pool(judge, [await open_generator(one, setup, tally) for one in given], sampling)
    try:
        with ticking(options.progress) as judge.on_reading:
            await pool.fill()
            selection = await audit.select(judge)
    except VerifierError as error:
        if not judge.case.given:
            raise
        raise UnchosenError(str(error), list(judge.case.given)) from error
    contents, warnings = judge.case.candidates, list(pool.warnings())
    for warning in warnings:
        log_once(warning)
    rewards = [
        pool.rewards.get(content) if reward is None else reward
        for content, reward in zip(contents, selection.rewards, strict=True)
    ]
    whole = replace(
        selection,
        rewards=rewards,
        warnings=[*warnings, *selection.warnings],
        usage=tally.total + selection.usage,
    )
    return BestOf(
        **vars(whole),
        generators=pool.makers,
        generation_usage=tally.total,
        verification_usage=selection.usage,
    )


class _Pool:
    """Grows the judge's case by one round of samples at a time."""

    def __init__(self, judge: Judge, generators: list[Generator], sampling: Sampling) -> None:
        self.judge, self.generators, self.sampling = judge, generators, sampling
        self.makers: list[str] = []
        self.rewards: dict[Content, float] = {}
        self.failures: list[str] = []
        self.cut_off: list[int] = []
        self._unusable: VerifierError | None = None  # why the only generator can make nothing
        problem = judge.case.problem
        # Text in `shared` would make all samples wait for the first to warm the provider's cache.
        self.request = Request(
            system="",
            shared=tuple(part for part in problem if isinstance(part, Image)),
            question=text_of(problem[:1]),
            max_tokens=sampling.max_tokens,
            reasoning=True,
            temperature=sampling.temperature,
            seed=judge.setup.options.seed % 2**32 * MAX_SAMPLES,
        )

    async def fill(self) -> None:
        enough = self.sampling.good_enough
        for numbers in self.sampling.rounds():
            for made in filter(None, await gather(map(self._sample, numbers))):
                self._add(*made)
            if self._unusable and not self.makers:
                raise self._unusable
            if enough is not None and (await self._best() >= enough or self.judge.budget_spent):
                break
        if not self.makers:
            raise UnjudgedError(f"No sample succeeded: {self._causes()}.")

    def warnings(self) -> Iterator[str]:
        if self.failures:
            tried = len(self.failures) + len(self.makers)
            yield f"{len(self.failures)} of {tried} samples failed: {self._causes()}."
        if self.cut_off:
            yield f"Candidates {self.cut_off} were cut off. Raise `max_tokens` to let them end."
        enough = self.sampling.good_enough
        if enough is not None and max(self.rewards.values(), default=-math.inf) < enough:
            yield f"No candidate reached the reward {enough:g}: this is only the best of them."
        verifiers = {_bare(member.profile.name) for member in self.judge.members}
        for name in dict.fromkeys(self.makers):
            if _bare(name) in verifiers:
                yield (
                    f"{name} verifies its own answers, and is likely to miss the mistakes that "
                    "it makes. Name another verifier as `model`."
                )

    async def _sample(self, number: int) -> tuple[str, Sample, Content] | None:
        generator = self.generators[number % len(self.generators)]
        try:
            sample = await generator.sample(self.request, number)
            return generator.name, sample, await self._content(sample)
        except VerifierError as error:
            if len(self.generators) == 1 and not isinstance(error, RequestError):
                self._unusable = error
            self.failures.append(f"{generator.name}: {error}".rstrip("."))
            return None

    async def _content(self, sample: Sample) -> Content:
        try:
            (content,) = (await open_case(self.request.question, [sample.candidate])).candidates
        except InputError as error:
            raise RequestError(str(error)) from error
        if is_empty(content):
            raise RequestError("its answer is empty")
        return content

    def _add(self, maker: str, sample: Sample, content: Content) -> None:
        case: Case = self.judge.case
        self.cut_off += [len(self.makers)] if sample.cut_off else []
        self.makers.append(maker)
        given: list[Any] = [*case.given, sample.candidate]
        self.judge.case = replace(case, candidates=[*case.candidates, content], given=given)

    async def _best(self) -> float:
        """The highest reward so far. The judge keeps these readings for the final choice."""
        contents = self.judge.case.candidates
        new = [c for c in dict.fromkeys(contents) if c not in self.rewards]
        await gather(map(self._score, new))
        return max(self.rewards.values(), default=-math.inf)

    async def _score(self, content: Content) -> None:
        index = self.judge.case.candidates.index(content)
        try:
            (by_criterion,) = await scoring.rewards_by_criterion(self.judge, [(index,)])
        except UnjudgedError:
            return  # the judge reports the failed readings
        self.rewards[content] = scoring.reward(self.judge, index, by_criterion)

    def _causes(self) -> str:
        return "; ".join(list(dict.fromkeys(self.failures))[:3])


def _bare(name: str) -> str:
    """A model's name without its provider or owner, since several providers may serve it."""
    return name.split(":", 1)[-1].rpartition("/")[2].lower()
