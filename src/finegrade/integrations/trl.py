"""A reward function for TRL's GRPOTrainer that ranks each group of completions."""

import inspect
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Any

from finegrade.content import Content
from finegrade.errors import InputError, VerifierError
from finegrade.integrations import processes
from finegrade.integrations.chats import Chat, Prompt, read_completion, read_prompt
from finegrade.tasks import Task
from finegrade.verifier import Verifier

Rewards = list[float | None]
RewardFunction = Callable[..., Sequence[float | None]]

PAPER_WEIGHT = 0.1
_LEAST_SPREAD = 1e-6  # keeps a rounding error from being standardised into a preference
_log = logging.getLogger("finegrade")


def group_reward(
    criteria: Any = None,
    *,
    correctness: RewardFunction | None = None,
    weight: float | None = None,
    num_generations: int | None = None,
    **options: Any,
) -> "GroupReward":
    """A reward function that gives each completion its standing in its group, in [0, 1].

    With `correctness`, a reward function of TRL's own form, the reward is that function's plus
    `weight` (0.1) times the standing, standardised within the group. `num_generations` keeps
    apart the groups of a prompt that a batch holds twice. Other keywords are the verifier's.
    """
    if correctness is None and weight is not None:
        raise InputError("`weight` goes with `correctness`. Alone, use TRL's `reward_weights`.")
    if correctness is not None and (
        not callable(correctness) or inspect.iscoroutinefunction(correctness)
    ):
        raise InputError("`correctness` must be a plain reward function, and not an async one.")
    weight = PAPER_WEIGHT if weight is None else weight
    if not (isinstance(weight, int | float) and 0 <= weight < math.inf):
        raise InputError(f"`weight` must be a number, 0 or more, not {weight!r}.")
    if num_generations is not None and (type(num_generations) is not int or num_generations < 2):
        raise InputError(f"`num_generations` must be 2 or more, not {num_generations!r}.")
    verifier = Verifier(**{"full_ranking": True, **options}, criteria=criteria)
    verifier.setup()  # a bad rubric fails now, not after the first batch has been generated
    return GroupReward(verifier, correctness, weight, num_generations)


@dataclass(frozen=True)
class _Row:
    prompt: Prompt
    completion: Content
    correctness: float | None


@dataclass(frozen=True)
class GroupReward:
    """What `group_reward` returns.

    It is sync on purpose. TRL runs async rewards together on a background thread, where two of
    them could start their collectives in a different order in each process.
    """

    verifier: Verifier
    correctness: RewardFunction | None
    weight: float
    num_generations: int | None

    __name__ = "finegrade"  # TRL's name for it in logs

    def __call__(
        self, prompts: Sequence[Chat], completions: Sequence[Chat], **columns: Any
    ) -> Rewards:
        """This process's rewards. Each group is judged once, whole, by one of the processes."""
        rank, size = processes.place()
        slices = processes.from_each(lambda: self._rows(prompts, completions, columns))
        rows = [row for part in slices for row in part]
        groups = list(self._groups(rows))
        shares = processes.from_each(lambda: dict(self._judge(rows, groups[rank::size])))
        rewards = {index: reward for share in shares for index, reward in share.items()}
        start = sum(map(len, slices[:rank]))
        return [rewards[index] for index in range(start, start + len(prompts))]

    def _rows(
        self, prompts: Sequence[Chat], completions: Sequence[Chat], columns: dict[str, Any]
    ) -> list[_Row]:
        marks: Sequence[float | None] = [None] * len(prompts)
        if self.correctness:
            marks = self.correctness(prompts=prompts, completions=completions, **columns)
        if not len(prompts) == len(completions) == len(marks):
            raise InputError(
                f"{len(prompts)} prompts need as many completions and correctness rewards."
            )
        rows = []
        for index, (completion, mark) in enumerate(zip(completions, marks, strict=True)):
            if not index or prompts[index] != prompts[index - 1]:  # encode a group's images once
                prompt = read_prompt(prompts[index])
            known = None if mark is None or math.isnan(mark) else float(mark)
            rows.append(_Row(prompt, read_completion(completion), known))
        return rows

    def _groups(self, rows: list[_Row]) -> Iterator[list[int]]:
        by_prompt = defaultdict(list)
        for index, row in enumerate(rows):
            by_prompt[row.prompt].append(index)
        for indices in by_prompt.values():
            size = self.num_generations or len(indices)
            yield from (indices[start : start + size] for start in range(0, len(indices), size))

    def _judge(
        self, rows: list[_Row], groups: list[list[int]]
    ) -> Iterator[tuple[int, float | None]]:
        members = [[rows[index] for index in group] for group in groups]
        results = self.verifier.select_many(map(_task, members))
        for group, own, result in zip(groups, members, results, strict=True):
            standings: Rewards = [None] * len(group)
            if isinstance(result, VerifierError):
                _log.warning("A group of %d completions is not ranked: %s", len(group), result)
            elif len(group) == 1:
                _log.warning("A completion is not ranked, since no other has its prompt.")
            else:
                standings = result.scores
            if self.correctness:
                standings = _blend([row.correctness for row in own], standings, self.weight)
            yield from zip(group, standings, strict=True)


def _task(group: list[_Row]) -> Task:
    prompt = group[0].prompt
    return Task("", prompt.text, tuple(row.completion for row in group), images=prompt.images)


def _blend(marks: Rewards, standings: Rewards, weight: float) -> Rewards:
    """An unjudged completion keeps its mark. A group with no marks has only its standings."""
    judged = [standing for standing in standings if standing is not None] or [0.0]
    mean, spread = fmean(judged), max(pstdev(judged), _LEAST_SPREAD)
    bonuses = [None if s is None else weight * (s - mean) / spread for s in standings]
    if all(mark is None for mark in marks):
        return bonuses
    return [None if m is None else m + (b or 0) for m, b in zip(marks, bonuses, strict=True)]
