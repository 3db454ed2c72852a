"""Gather a log's blocks into a task and steps."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from finegrade.content import encodable
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block, Step

TASK_WRAPPERS = (
    ("\nTask Description:\n", "\nCurrent terminal state:"),  # Terminus
    ("Please solve this issue: ", "\nYou can execute bash commands and edit files"),
    ("<pr_description>", "</pr_description>"),  # mini-swe-agent and SWE-agent on SWE-bench
    ("\nISSUE:\n", "\nINSTRUCTIONS:\n"),  # SWE-agent before 1.0
    ("- NEW TASK DESCRIPTION ---------------------", "\n--------------------- END OF NEW TASK"),
)
"""What agent harnesses write before and after the user's own words."""


class Transcript:
    """What comes before the agent's first turn is the task. Each turn of the agent is a step.

    With `harness`, the log is a coding agent's: its system prompt and the wrapper round the task
    explain the agent's tools, not the task, and are left out.
    """

    def __init__(self, *, harness: bool) -> None:
        self._harness = harness
        self._opening: list[Block] = []
        self._waiting: list[Block] = []
        self._steps: list[list[Block]] = []
        self._turn: object = None

    @property
    def started(self) -> bool:
        return bool(self._steps)

    def add(self, blocks: Iterable[Block], turn: object = None) -> None:
        """Add blocks. Where the log marks the agent's turns, `turn` says which this is."""
        if turn is not None and turn != self._turn:
            self._turn = turn
            self._begin_step()
        for block in blocks:
            if block.kind not in ("call", "result") and not (block.text.strip() or block.images):
                continue
            if block.kind in ("system", "user"):
                (self._waiting if self._steps else self._opening).append(block)
                continue
            if not self._steps or (turn is None and self._opens_turn(block)):
                self._begin_step()
            self._steps[-1].append(block)

    def add_patch(self, patch: object) -> None:
        """End the last step with the diff that the agent handed in."""
        self.add([Block("patch", str(patch or ""))])

    def finish(self, label: object = None, task_id: object = None, source: str = "") -> Trajectory:
        """The run. A label that is not a finite number is no verdict."""
        images = tuple(image for block in self._opening for image in block.images)
        steps = self._steps or ([[]] if images else [])
        if images:
            steps[0].insert(0, Block("user", "", images=images))
        if steps:
            steps[-1] += self._waiting
        texts = [
            _unwrapped(block.text) if self._harness else block.text
            for block in self._opening
            if block.kind == "user" or not self._harness
        ]
        return Trajectory(
            encodable("\n\n".join(text.strip() for text in texts if text.strip())),
            tuple(Step(tuple(_paired(blocks))) for blocks in steps),
            float(label) if isinstance(label, int | float) and math.isfinite(label) else None,
            None if task_id is None else str(task_id),
            source,
        )

    def _begin_step(self) -> None:
        self._steps.append(self._waiting)
        self._waiting = []

    def _opens_turn(self, block: Block) -> bool:
        answered = self._waiting or any(last.kind == "result" for last in self._steps[-1][-1:])
        return block.kind in ("thinking", "agent", "call") and bool(answered)


def _unwrapped(text: str) -> str:
    for before, after in TASK_WRAPPERS:
        task, found, _ = text.partition(before)[2].rpartition(after)
        if found:
            return task.strip().removeprefix("Consider the following PR description:")
    return text


def _paired(blocks: list[Block]) -> Iterator[Block]:
    """Put each result right after its call: parallel calls return in any order."""
    calls = [block.call_id for block in blocks if block.kind == "call"]
    known = set(calls) - {""}
    if len(known) < len(calls):
        yield from blocks
        return
    answers = defaultdict(list)
    for block in blocks:
        if block.kind == "result":
            answers[block.call_id].append(block)
    for block in blocks:
        if block.kind == "call":
            yield from (block, *answers[block.call_id])
        elif block.kind != "result" or not block.call_id:
            yield block
        elif block.call_id not in known:
            yield replace(block, name=f"{block.name} of an earlier call")
