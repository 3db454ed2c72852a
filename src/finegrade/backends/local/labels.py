"""Exact probabilities of a scale's labels, over all their spellings and however many tokens."""

import functools
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from finegrade.backends.local.query import Prompt, Query, Steps, Tokens
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.protocol import PlainToken, Reply, Request
from finegrade.usage import Usage

_TAIL = 32  # characters of the prefill: enough to settle how its last token fuses


@dataclass(frozen=True)
class _Trie:
    """Each label's spellings, as paths that start in the place of the prompt's last token."""

    spellings: dict[str, list[Tokens]]
    forks: list[Tokens]  # every proper prefix of a spelling whose next token is in doubt
    onward: dict[Tokens, list[int]]  # for a spelling that is a fork too, what makes it another word
    openers: list[int]  # tokens that start with the prompt's last one, if any spelling fuses


class LabelReader:
    """Reads which label a model would write after a prompt."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._trie = functools.lru_cache(maxsize=256)(self._build)

    def read(self, prompt: Prompt, request: Request) -> Steps:
        """The job for a request with labels."""
        trie = self._trie(request.prefill[-_TAIL:], prompt.tokens[-1], request.labels)
        logprobs = yield Query(replace(prompt, tokens=prompt.tokens[:-1]), trie.forks)
        after = dict(zip(trie.forks, logprobs, strict=True))
        # The prefill is given, so its own chance is divided out of the fused and unfused alike.
        given = float(after[()][trie.openers].logsumexp(0)) if trie.openers else 0.0

        def chance(path: Tokens) -> float:
            steps = range(0 if trie.openers else 1, len(path))
            total = sum(float(after[path[:i]][path[i]]) for i in steps) - given
            return total + _other_than(after[path], trie.onward[path]) if path in after else total

        alternatives = [
            (label, float(torch.tensor([chance(path) for path in paths]).logsumexp(0)))
            for label, paths in trie.spellings.items()
        ]
        best = max(alternatives, key=lambda pair: pair[1])[0]
        return Reply(
            best, [PlainToken(best, alternatives)], usage=Usage(output_tokens=1), readout="exact"
        )

    def _build(self, tail: str, last: int, labels: tuple[str, ...]) -> _Trie:
        spellings = {label: self._spell(tail, last, label, labels) for label in labels}
        paths = [path for label in labels for path in spellings[label]]
        fuses = any(path[0] != last for path in paths)
        forks = sorted({path[:i] for path in paths for i in range(0 if fuses else 1, len(path))})
        onward = {
            short: [
                *self._word_endings,
                *(p[len(short)] for p in paths if p != short and p[: len(short)] == short),
            ]
            for short in set(paths) & set(forks)
        }
        openers = []
        if fuses:
            pieces = self._vocabulary.pieces
            openers = [i for i, piece in enumerate(pieces) if piece.startswith(pieces[last])]
        return _Trie(spellings, forks, onward, openers)

    def _spell(self, tail: str, last: int, label: str, labels: tuple[str, ...]) -> list[Tokens]:
        """A label's own spellings, and those in another case that cost no further position."""
        paths = self._paths(tail, last, label)
        if len(label) > 1 and sum(other.lower() == label.lower() for other in labels) == 1:
            forks = {path[:i] for path in paths for i in range(len(path))}
            for variant in (label.lower(), label.capitalize(), label.upper()):
                whole = {p for p in self._paths(tail, last, variant) if p[:-1] in forks}
                paths |= whole
        return sorted(paths)

    def _paths(self, tail: str, last: int, label: str) -> set[Tokens]:
        vocabulary = self._vocabulary
        bare, space = (
            vocabulary.continuation(vocabulary.defuse(label)),
            vocabulary.continuation(" "),
        )
        spaced = vocabulary.continuation(vocabulary.defuse(" " + label))
        paths = {(last, *bare), (last, *spaced), (last, *space, *bare)}
        before = vocabulary.continuation(vocabulary.defuse(tail))
        joined = vocabulary.continuation(vocabulary.defuse(tail + label))
        if before[-1:] == (last,) and joined[: len(before) - 1] == before[:-1]:
            fused = joined[len(before) - 1 :]
            if vocabulary.pieces[fused[0]].startswith(vocabulary.pieces[last]):
                paths.add(fused)
        return paths

    @functools.cached_property
    def _word_endings(self) -> list[int]:
        """Tokens that carry a word or a number on. Marks for a leading space are not ASCII."""
        starts = (piece[:1] for piece in self._vocabulary.pieces)
        return [i for i, start in enumerate(starts) if start.isascii() and start.isalnum()]


def _other_than(logprobs: Tensor, tokens: list[int]) -> float:
    return float(logprobs.index_fill(0, torch.tensor(tokens), -torch.inf).logsumexp(0))
