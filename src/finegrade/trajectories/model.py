"""One type for every agent run, whatever wrote it."""

from dataclasses import dataclass, field
from functools import cached_property

from finegrade.content import Content, text_of
from finegrade.trajectories.render import render
from finegrade.trajectories.step import Step


@dataclass(frozen=True)
class Trajectory:
    """An agent run. `str()` of it is what a verifier sees: the steps, and no other field.

    `label` is the recorded outcome, or None where there is no verdict. `task_id` is shared by
    runs of one task, and `source` names the job, submission or file that the run came from.
    """

    problem: str
    steps: tuple[Step, ...] = field(repr=False)
    label: float | None = None
    task_id: str | None = None
    source: str = ""

    @cached_property
    def step_contents(self) -> tuple[Content, ...]:
        """Each step, numbered from 1. A step may refer to earlier ones, never to later ones."""
        return tuple(render(self.steps))

    @property
    def content(self) -> Content:
        """All the steps, with any images in place."""
        return tuple(part for step in self.step_contents for part in step)

    def __str__(self) -> str:
        return text_of(self.content)
