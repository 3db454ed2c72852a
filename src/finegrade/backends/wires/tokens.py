"""Logprobs in the OpenAI format. Only the few tokens that are asked get fully decoded."""

from collections.abc import Sequence
from typing import Any

import msgspec

from finegrade.backends.failures import decode
from finegrade.backends.protocol import Token


class _Alternative(msgspec.Struct, gc=False):
    token: str
    logprob: float | None = None  # llama.cpp writes minus infinity as null


class LazyToken(msgspec.Struct, gc=False):
    """A `Token` that keeps its alternatives as the bytes that the server sent."""

    text: str = msgspec.field(name="token", default="")
    logprob: float | None = None
    top_logprobs: msgspec.Raw = msgspec.Raw(b"null")

    @property
    def alternatives(self) -> Sequence[tuple[str, float]]:
        shape: Any = list[_Alternative] | None
        others = decode(self.top_logprobs, shape) or ()
        return with_own(self.text, self.logprob, [(a.token, a.logprob) for a in others])


def with_own(
    text: str, logprob: float | None, others: Sequence[tuple[str, float | None]]
) -> list[tuple[str, float]]:
    """Alternatives that include the written token, which may have fallen outside the top few."""
    if all(other != text for other, _ in others):
        others = [*others, (text, logprob)]
    return [(token, value) for token, value in others if value is not None]


def spelled(tokens: Sequence[Token]) -> str:
    return "".join(token.text for token in tokens)
