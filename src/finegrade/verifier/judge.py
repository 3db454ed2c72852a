"""Makes the readings for one task, and keeps them as its evidence."""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from finegrade.backends.protocol import Profile
from finegrade.content import text_of
from finegrade.errors import BudgetError, RequestError, UnjudgedError
from finegrade.prompts import Question
from finegrade.readout import Reader
from finegrade.readout.fitting import fitted
from finegrade.scales import WINNER
from finegrade.scheduler import gather
from finegrade.selection.protocol import Ask, Scores
from finegrade.usage import Tally
from finegrade.verifier.briefing import Briefing, brief
from finegrade.verifier.calibration import Setting, rubric_digest
from finegrade.verifier.candidates import Case, is_empty
from finegrade.verifier.results import Reading
from finegrade.verifier.setup import Setup
from finegrade.verifier.style import Style

_LOW_MASS = 0.5


@dataclass(frozen=True)
class Member:
    """One model of the panel."""

    name: str
    profile: Profile
    style: Style
    reader: Reader


class Judge:
    def __init__(self, setup: Setup, case: Case, members: list[Member], tally: Tally) -> None:
        self.setup, self.case, self.members, self.tally = setup, case, members, tally
        self.readings: list[Reading] = []
        self.briefings: dict[str, Briefing] = {}  # by model
        self.budget_spent = False
        self.on_reading: Callable[[], None] = lambda: None
        self._scores: dict[Ask, Scores] = {}
        self._unbriefed = ""  # why not

    @classmethod
    async def open(cls, setup: Setup, case: Case, tally: Tally | None = None) -> "Judge":
        tally, members = tally or Tally(), []
        for reader in setup.readers(tally):
            profile, scorer = await reader.line.profile(), await reader.scorer.profile()
            name = (
                profile.name if reader.scorer is reader.line else f"{profile.name} > {scorer.name}"
            )
            members.append(Member(name, profile, Style.of(setup, profile), reader))
        judge = cls(setup, case, members, tally)
        if setup.calibration:
            setup.calibration.require(judge.setting, setup.rubric)
        return judge

    def turned_to(self, case: Case) -> Self:
        """A new judge for the next state of the same task."""
        return type(self)(self.setup, case, self.members, self.tally)

    @property
    def setting(self) -> Setting:
        styles = [member.style for member in self.members]
        used = (name for style in styles for name in style.scale_names)
        return Setting(
            self._model,
            rubric_digest(self.setup.rubric),
            tuple(dict.fromkeys(used)),
            self.setup.options.readout,
            any(style.reasoning for style in styles),
            any(len(reading.slots) == 2 for reading in self.readings),
        )

    @property
    def max_repeats(self) -> int | None:
        return min(filter(None, (m.style.max_repeats for m in self.members)), default=None)

    def repeats(self, usual: int = 1) -> int:
        options = self.setup.options
        wanted = options.n_evaluations or max(1, round(usual * options.effort))
        return min(wanted, self.max_repeats or wanted)

    async def ask(self, asks: list[Ask]) -> list[Scores]:
        """Each ask's scores, as the mean over the panel. An ask is read only once."""
        new = [ask for ask in dict.fromkeys(asks) if ask not in self._scores]
        if any(len(ask.slots) == 1 for ask in new):
            await self._brief_members()
        work = [
            (member, ask, question)
            for ask in new
            for member in self.members
            for question in member.style.questions(
                self.case, ask, self.briefings.get(member.name, Briefing())
            )
        ]
        found = await gather(self._read(*item) for item in work)
        self.readings += filter(None, found)
        read = defaultdict(list)
        for (member, ask, _), reading in zip(work, found, strict=True):
            if reading and reading.scores:
                read[ask, id(member)].append(reading.scores)
        for ask in new:
            panel = [_each_slot(m.style.blend, read[ask, id(m)]) for m in self.members]
            self._scores[ask] = _each_slot(fmean, filter(None, panel)) or None
        if asks and not any(self._scores.values()) and not self._one_may_be_to_blame():
            raise self.failure("any candidate")
        return [self._scores[ask] for ask in asks]

    def criterion_means(self) -> list[dict[str, float] | None]:
        """Each candidate's mean score on each criterion, or None if one of them was never read."""
        contents, criteria = self.case.candidates, self.setup.rubric.criteria
        seen = defaultdict(list)
        for ask, scores in self._scores.items():
            for slot, score in zip(ask.slots, scores or (), strict=False):
                seen[contents[slot], ask.criterion].append(score)
        found = ({c.name: seen[content, i] for i, c in enumerate(criteria)} for content in contents)
        return [
            {n: fmean(s) for n, s in own.items()} if all(own.values()) else None for own in found
        ]

    def failure(self, what: str) -> UnjudgedError:
        causes = self._causes() or "the budget has no room for the calls that it needs"
        return UnjudgedError(f"{self._model} could not judge {what}: {causes}.")

    def evidence(self, warnings: Iterable[str] = ()) -> dict[str, Any]:
        """The fields that all results share."""
        warnings = [*warnings, *self._warnings()]
        for warning in warnings:
            log_once(warning)
        return {
            "problem": text_of(self.case.problem),
            "candidates": [text_of(candidate) for candidate in self.case.candidates],
            "criteria": [criterion.name for criterion in self.setup.rubric.criteria],
            "model": self._model,
            "readout": " + ".join(sorted({r.readout for r in self.readings if r.scores})) or "none",
            "usage": self.tally.total,
            "warnings": warnings,
            "readings": list(self.readings),
        }

    @property
    def _model(self) -> str:
        return " + ".join(member.name for member in self.members)

    async def _brief_members(self) -> None:
        rubric = self.setup.rubric
        task = Question(self.case.problem, (), rubric.criteria[0], rubric.note)
        for member in self.members:
            if member.style.briefed and member.name not in self.briefings:
                self.briefings[member.name] = await self._brief(member, task)

    async def _brief(self, member: Member, task: Question) -> Briefing:
        try:
            return await brief(member.reader, task)
        except (BudgetError, RequestError) as error:
            self._unbriefed = str(error).rstrip(".")
            return Briefing()

    async def _read(self, member: Member, ask: Ask, question: Question) -> Reading | None:
        about = (ask.slots, question.criterion.name, ask.repeat, member.name)
        try:
            verdict = await member.reader.read(question, member.style.seed(ask))
        except BudgetError:
            self.budget_spent = True
            return None
        except RequestError as error:
            return Reading(*about, question.parts, error=str(error))
        finally:
            self.on_reading()
        if (readout := self.setup.options.readout) == "expected":
            readout = verdict.readout
        scores = tuple(member.style.score(question, d) for d in verdict.distributions)
        if question.scale is WINNER:
            scores = (scores[0], 1 - scores[0])
        shown, cut = fitted(question, verdict.cap)
        found = (scores, verdict.distributions, readout, verdict.reasoning)
        return Reading(*about, shown.parts, *found, cut, usage=verdict.usage)

    def _one_may_be_to_blame(self) -> bool:
        """A provider's filter fails every pair with one candidate in it, and no other pair."""
        shown = [set(ask.slots) for ask in self._scores]
        return len(set.union(*shown)) > 2 and bool(set.intersection(*shown))

    def _causes(self) -> str:
        errors = Counter(reading.error for reading in self.readings if reading.error)
        return "; ".join(error.rstrip(".") for error, _ in errors.most_common(2))

    def _warnings(self) -> Iterator[str]:
        options, readings = self.setup.options, self.readings
        for index, candidate in enumerate(self.case.candidates):
            if is_empty(candidate):
                yield f"Candidate {index} is empty."
        if failed := sum(reading.scores is None for reading in readings):
            yield f"{failed} of {len(readings)} readings failed and are left out: {self._causes()}."
        if self._unbriefed:
            yield f"Scores are strict, as the task could not be studied first: {self._unbriefed}."
        if self.setup.calibration and readings:
            yield from self.setup.calibration.doubts(self.setting)
        if self.budget_spent:
            yield "The budget ran out, so this result rests on the readings made until then."
        if sampled := sorted({r.model for r in readings if r.readout == "sampling"}):
            yield (
                f"{' and '.join(sampled)} gave no token probabilities, so scores are the mean of "
                f"{options.samples} sampled labels. Use `scorer` for finer ones."
            )
        if cut := max((reading.cut for reading in readings), default=0):
            yield f"Up to {cut:,} characters a prompt were cut from candidates to fit the context."
        masses = [d.mass for reading in readings for d in reading.distributions]
        if masses and fmean(masses) < _LOW_MASS:
            yield "Less than half of the model's probability fell on the scale: trust it little."
        if self.max_repeats and (options.n_evaluations or 0) > self.max_repeats:
            yield f"A direct read has only {self.max_repeats} distinct repeats: no more were made."


def _each_slot(
    combine: Callable[[Sequence[float]], float], scores: Iterable[tuple[float, ...]]
) -> tuple[float, ...]:
    return tuple(map(combine, zip(*scores, strict=True)))


@functools.lru_cache(maxsize=256)
def log_once(warning: str) -> None:
    logging.getLogger("finegrade").warning(warning)
