"""What jobs ask of the model, and what runs it."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from finegrade.backends.protocol import Reply

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Prompt:
    """Token ids. A negative id is one patch of one picture, so equal pictures share a prefix."""

    tokens: Tokens
    patches: Mapping[int, Callable[[], Tensor]] = field(default_factory=dict)  # their embeddings


@dataclass(frozen=True)
class Query:
    """Asks for the next token's distribution after the prompt followed by each branch."""

    prompt: Prompt
    branches: Sequence[Tokens] = ((),)


@dataclass(frozen=True)
class Progress:
    """What one forward pass did for one query."""

    computed: Sequence[int]  # the positions that were computed on its account
    logprobs: Tensor | None  # a row for each branch, or None if it needs another pass


Steps = Generator[Query, Tensor, Reply]  # a job: it yields queries and is sent their logprobs


class Runner(Protocol):
    """A way to run a model."""

    def advance(self, queries: Sequence[Query]) -> list[Progress]:
        """Work on the first query, and on as many of the next as fit in the same pass."""

    def stored(self, tokens: Tokens) -> int:
        """How many of the leading tokens need no computing."""
