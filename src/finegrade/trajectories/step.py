"""One turn of an agent: what it said, what it called and what came back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from finegrade.content import Image, Part, encodable, text_of
from finegrade.trajectories import markers
from finegrade.trajectories.terminal import clean_lines

Kind = Literal["system", "user", "thinking", "agent", "call", "result", "error", "patch"]


@dataclass(frozen=True)
class Block:
    """Text of one kind. `name` is a call's tool, or a result's status, such as `exit 1`."""

    kind: Kind
    text: str
    name: str = ""
    images: tuple[Image, ...] = ()
    call_id: str = ""

    @property
    def heading(self) -> str:
        """The marker that opens the block."""
        return markers.heading(self.kind, encodable(self.name))

    @property
    def body(self) -> list[str]:
        """The lines of the text, as they are shown."""
        return list(map(markers.escape, clean_lines(self.text))) if self.text else []


@dataclass(frozen=True)
class Step:
    """One turn of an agent. `str()` renders it in full, with no reference to other steps."""

    blocks: tuple[Block, ...]

    @property
    def images(self) -> tuple[Image, ...]:
        """The step's images, in order."""
        return tuple(image for block in self.blocks for image in block.images)

    def lines(self) -> Iterator[Part]:
        """The step's lines, without their line ends, and its images."""
        for block in self.blocks:
            yield block.heading
            yield from block.body
            yield from block.images

    def __str__(self) -> str:
        return "\n".join(text_of([line]) for line in self.lines())
