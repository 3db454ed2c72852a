"""How one model is asked: the defaults that suit it, and what makes a repeat a new reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from finegrade.backends.protocol import Profile
from finegrade.errors import InputError
from finegrade.prompts import WORDINGS, Question
from finegrade.scales import DIGITS, LETTERS, WINNER, YES_NO, Distribution, Scale, logit, sigmoid
from finegrade.selection.protocol import Ask
from finegrade.verifier import tuning
from finegrade.verifier.briefing import Briefing
from finegrade.verifier.calibration import scale_name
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
    tuned: bool = False  # a candidate alone gets the cues that were fitted to this model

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
            tuned = profile.name == tuning.MODEL and not setup.partial  # cues ask right or wrong
            return cls(setup, EMBEDDED_SCALES, reasoning, tuned)
        return cls(setup, (setup.scale or LETTERS,), reasoning)

    @property
    def max_repeats(self) -> int | None:
        """A direct read gives the same answer each time, so only a new wording makes a new one."""
        if self.reasoning:
            return None
        return 1 if self.scales[0] is WINNER else WORDINGS

    @property
    def briefed(self) -> bool:
        """Whether the model looks at the task first. A calibration may have been fitted without."""
        setup = self.setup
        return (
            self.tuned
            and setup.options.reasoning is None
            and any(map(tuning.is_general, setup.rubric.criteria))
            and not (setup.calibration and tuning.NAME in setup.calibration.setting.scales)
        )

    @property
    def calibrated(self) -> bool:
        """Whether a candidate's score alone was fitted to labels, by the user or by us."""
        setup = self.setup
        general = all(map(tuning.is_general, setup.rubric.criteria))
        return bool(setup.calibration) or (
            self.tuned and general and setup.options.readout == "expected"
        )

    @property
    def scale_names(self) -> list[str]:
        """The scales, as a calibration records them."""
        if self.tuned:
            return [tuning.BRIEFED if self.briefed else tuning.NAME]
        return [scale_name(scale) for scale in self.scales]

    def questions(self, case: Case, ask: Ask, briefing: Briefing) -> list[Question]:
        """An ask, put once on each scale or with each cue."""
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
        if self.tuned and len(ask.slots) == 1:
            cues = tuning.cues(question.criterion, briefing)
            return [replace(question, scale=c.scale, cue=c, analysis=briefing.answer) for c in cues]
        return [replace(question, scale=scale) for scale in self.scales]

    def score(self, question: Question, found: Distribution) -> float:
        """What one slot's distribution counts for."""
        if self.setup.options.readout != "expected":
            return question.scale.value_of(found.label)
        return question.cue.chance(found.value) if question.cue else found.value

    def seed(self, ask: Ask) -> int:
        """What tells one sample of a question from the others."""
        return self.setup.options.seed % 2**32 * _MAX_REPEATS + ask.repeat if self.reasoning else 0

    def blend(self, values: Sequence[float]) -> float:
        """One score from those on each scale. In a plain mean, the least sure one would decide."""
        if len(values) == 1 or self.setup.options.readout != "expected":
            return fmean(values)
        return sigmoid(fmean(map(logit, values)))
