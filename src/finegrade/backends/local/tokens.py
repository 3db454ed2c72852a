"""Text to tokens, such that users' text never becomes a control token."""

import functools
import re
import uuid
from typing import Any

from finegrade.backends.local.query import Tokens
from finegrade.content import encodable

_BREAK = uuid.uuid4().hex  # no token may span this mark; random, so that no text holds it


class Vocabulary:
    """A model's tokenizer."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # Tags such as <think> steer a model although its tokenizer does not call them special.
        self._controls = tuple(
            token.content
            for token in tokenizer.added_tokens_decoder.values()
            if len(token.content) > 1 and (token.special or token.content[0] in "<[")
        )
        self._openers = re.compile("|".join({re.escape(c[0]) for c in self._controls}) or "$^")

    def defuse(self, text: str) -> str:
        """Mark text so that `encode` spells out any control token in it."""
        text = encodable(text)  # tokenizers refuse lone surrogates
        return self._openers.sub(
            lambda m: m[0] + _BREAK if text.startswith(self._controls, m.start()) else m[0], text
        )

    def encode(self, text: str) -> Tokens:
        """The tokens of a text that starts a sequence."""
        first, *rest = text.split(_BREAK)
        return (*self._ids(first), *(token for piece in rest for token in self._inner(piece)))

    def continuation(self, text: str) -> Tokens:
        """The tokens of a text that follows other tokens."""
        return tuple(token for piece in text.split(_BREAK) for token in self._inner(piece))

    @functools.cached_property
    def pieces(self) -> list[str]:
        """Every token as the tokenizer spells it, by id."""
        pieces = self.tokenizer.convert_ids_to_tokens(list(range(len(self.tokenizer))))
        return [piece or "" for piece in pieces]

    def _inner(self, text: str) -> Tokens:
        # SentencePiece puts a space before a text, unless something else comes first.
        anchor, both = self._ids("\n"), self._ids("\n" + text)
        return both[len(anchor) :] if both[: len(anchor)] == anchor else self._ids(text)

    def _ids(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))
