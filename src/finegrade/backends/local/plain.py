"""Runs one query at a time with the model's own attention and cache, for any architecture."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from finegrade.backends.local.query import Progress, Query, Tokens


@dataclass(frozen=True)
class _State:
    tokens: Tokens
    cache: Any
    logprobs: Tensor


class PlainRunner:
    """A `Runner` that shares nothing between prompts."""

    def __init__(self, model: Any) -> None:
        self._model = model
        trims = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._options = {"logits_to_keep": 1} if trims else {}
        self._last: _State | None = None  # kept so that writing costs one token a step

    def stored(self, tokens: Tokens) -> int:
        return 0

    def advance(self, queries: Sequence[Query]) -> list[Progress]:
        tokens, branches = queries[0].prompt.tokens, queries[0].branches
        last, self._last = self._last, None
        computed: list[int] = []
        cache = last.cache if last and last.tokens == tokens[:-1] else None
        states = {(): self._run(tokens, cache, computed)}
        logprobs = [self._follow(branch, states, computed).logprobs for branch in branches]
        self._last = states[()]
        return [Progress(computed, torch.stack(logprobs))]

    def _follow(self, branch: Tokens, states: dict[Any, _State], computed: list[int]) -> _State:
        if branch not in states:
            parent = self._follow(branch[:-1], states, computed)
            tokens = parent.tokens + branch[-1:]
            states[branch] = self._run(tokens, copy.deepcopy(parent.cache), computed)
        return states[branch]

    def _run(self, tokens: Tokens, cache: Any, computed: list[int]) -> _State:
        """Compute all the tokens or, given the cache of the others, the last one."""
        start = 0 if cache is None else len(tokens) - 1
        computed.extend(range(start, len(tokens)))
        ids = torch.tensor([tokens[start:]], device=self._model.device)
        output = self._model(input_ids=ids, cache=cache, use_cache=True, **self._options)
        logprobs = output.logits[0, -1].float().log_softmax(-1).cpu()
        return _State(tokens, output.get("cache"), logprobs)
