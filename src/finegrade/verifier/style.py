"""How one model is asked: the defaults that suit it, and what makes a repeat a new reading."""

from dataclasses import dataclass

from finegrade.backends.protocol import Profile
from finegrade.errors import InputError
from finegrade.prompts import WORDINGS, Question
from finegrade.scales import DIGITS, LETTERS, WINNER, YES_NO, Scale
from finegrade.selection.protocol import Ask
from finegrade.verifier.candidates import Case
from finegrade.verifier.setup import Setup

# A small model's leanings differ from scale to scale, so its mean over several ranks better.
EMBEDDED_SCALES = (LETTERS, DIGITS, YES_NO)
_MAX_REPEATS = 2**20


@dataclass(frozen=True)
class Style:
    setup: Setup
    scales: tuple[Scale, ...]  # repeats take them in turn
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
        return 1 if self.scales[0] is WINNER else len(self.scales) * WORDINGS

    def question(self, case: Case, ask: Ask) -> tuple[Question, int]:
        """The question for an ask, and the seed that tells it from other samples of itself."""
        if self.scales[0] is WINNER and len(ask.slots) == 1:
            raise InputError("readout='winner' needs pairs: it cannot score a candidate alone.")
        rubric = self.setup.rubric
        wording, scale = divmod(ask.repeat % (self.max_repeats or 1), len(self.scales))
        question = Question(
            case.problem,
            tuple(case.candidates[slot] for slot in ask.slots),
            rubric.criteria[ask.criterion],
            rubric.note,
            self.scales[scale],
            self.reasoning,
            wording,
            growing=case.growing,
        )
        seed = self.setup.options.seed % 2**32 * _MAX_REPEATS + ask.repeat
        return question, seed if self.reasoning else 0
