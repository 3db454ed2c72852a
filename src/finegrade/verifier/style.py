"""How one model is asked: the defaults that suit it, and what makes a repeat a new reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from finegrade.backends.protocol import Profile
from finegrade.errors import InputError
from finegrade.prompts import WORDINGS, Question
from finegrade.scales import DIGITS, LETTERS, WINNER, YES_NO, Scale, logit, sigmoid
from finegrade.selection.protocol import Ask
from finegrade.verifier.candidates import Case
from finegrade.verifier.setup import Setup

# A small model's leanings differ from scale to scale, so its mean over several ranks better.
EMBEDDED_SCALES = (LETTERS, DIGITS, YES_NO)
_MAX_REPEATS = 2**20


@dataclass(frozen=True)
class Style:
    setup: Setup
    scales: tuple[Scale, ...]
    reasoning: bool

    @classmethod
    def of(cls, setup: Setup, profile: Profile) -> "Style":
        options = setup.options
        reasoning = options.reasoning
        if reasoning is None:
            reasoning = options.scorer is not None or (profile.writes and not profile.embedded)
        if reasoning and not profile.writes:
            raise InputError(f"{profile.name} writes no text, so it cannot reason first.")
        if options.readout == "winner":
            return cls(setup, (WINNER,), reasoning)
        if setup.scale is None and profile.embedded and not reasoning:
            return cls(setup, EMBEDDED_SCALES, reasoning)
        return cls(setup, (setup.scale or LETTERS,), reasoning)

    @property
    def max_repeats(self) -> int | None:
        """A direct read gives the same answer each time, so only a new wording makes a new one."""
        if self.reasoning:
            return None
        return 1 if self.scales[0] is WINNER else WORDINGS

    def questions(self, case: Case, ask: Ask) -> list[Question]:
        """An ask, put once on each scale."""
        if self.scales[0] is WINNER and len(ask.slots) == 1:
            raise InputError("readout='winner' needs pairs: it cannot score a candidate alone.")
        rubric = self.setup.rubric
        question = Question(
            case.problem,
            tuple(case.candidates[slot] for slot in ask.slots),
            rubric.criteria[ask.criterion],
            rubric.note,
            reasoning=self.reasoning,
            wording=ask.repeat % (self.max_repeats or 1),
            growing=case.growing,
        )
        return [replace(question, scale=scale) for scale in self.scales]

    def seed(self, ask: Ask) -> int:
        """What tells one sample of a question from the others."""
        return self.setup.options.seed % 2**32 * _MAX_REPEATS + ask.repeat if self.reasoning else 0

    def blend(self, values: Sequence[float]) -> float:
        """One score from those on each scale. In a plain mean, the least sure one would decide."""
        if len(values) == 1 or self.setup.options.readout != "expected":
            return fmean(values)
        return sigmoid(fmean(map(logit, values)))
