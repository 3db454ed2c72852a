"""One task's record, checked and cut down to its labelled candidates."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec

from finegrade.errors import InputError
from finegrade.usage import Usage
from finegrade.verifier.calibration import Setting
from finegrade.verifier.record import Record

UNJUDGED, _EMPTY = -1.0, -2.0  # as in `select`, these rank below every score
RULES = ("random", "shortest", "longest", "majority")
_DIGITS = 12  # scores that differ only by rounding are tied


class Attempt(msgspec.Struct, kw_only=True):
    """What one setting made of a task."""

    scores: list[float | None] | None = None
    rewards: list[float | None] = []
    slot_leads: list[float] = []
    usage: Usage = Usage()
    cost: Usage | None = None  # None when the task was not sent to the verifier


class Trial(Attempt, kw_only=True):
    """A task, with the main setting's attempt at it."""

    reason: str = ""
    labels: list[float | None] | None = None
    sources: list[str] | None = None
    lengths: list[int] = []
    answers: list[int] = []
    criteria: list[str] = []
    by_criterion: list[dict[str, float] | None] = []
    setting: Setting | None = None
    variants: dict[str, Attempt] = {}

    def known(self, values: Sequence[Any] | None) -> list[Any]:
        """The entries of the candidates that have a label."""
        pairs = zip(values or (), self.labels or (), strict=False)
        return [value for value, label in pairs if label is not None]

    def standing(self, scores: Sequence[float | None] | None) -> list[float]:
        """Scores for comparing, with a place for the candidates that have none."""
        pairs = zip(self.known(scores), self.known(self.lengths), strict=True)
        return [
            _EMPTY if not size else UNJUDGED if s is None else round(s, _DIGITS)
            for s, size in pairs
        ]

    def credit(self, merits: Sequence[Any]) -> float:
        """The label to expect from the candidate of most merit, with a tie broken by lot."""
        best = max(merits)
        pairs = zip(self.known(self.labels), merits, strict=True)
        return fmean(label for label, merit in pairs if merit == best)

    def free_picks(self) -> dict[str, float]:
        """What each rule earns that needs no model. None picks an empty candidate by choice."""
        chance = fmean(self.known(self.labels))
        lengths, answers = self.known(self.lengths), self.known(self.answers)
        if not lengths:
            return dict.fromkeys(RULES, chance)
        votes = Counter(answer for answer, size in zip(answers, lengths, strict=True) if size)
        return {
            "random": chance,
            "shortest": self.credit([(size > 0, -size) for size in lengths]),
            "longest": self.credit(lengths),
            "majority": self.credit([votes[answer] for answer in answers]),
        }


def read_trial(record: Record) -> Trial:
    where = f"The record of task {record.get('id')!r}"
    try:
        trial = msgspec.convert(record, Trial)
    except msgspec.ValidationError as error:
        raise InputError(f"{where} is damaged: {error}.") from error
    lists: list[Any] = [trial.sources, trial.lengths, trial.answers, trial.by_criterion]
    for attempt in (trial, *trial.variants.values()):
        lists += [attempt.scores, attempt.rewards]
    if trial.cost and not trial.lengths:
        raise InputError(f"{where} is damaged: it lacks `lengths`.")
    if trial.labels and any(entries and len(entries) != len(trial.labels) for entries in lists):
        raise InputError(f"{where} is damaged: it needs one entry a candidate in each list.")
    return trial
