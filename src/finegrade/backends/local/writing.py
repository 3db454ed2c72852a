"""Samples text, one token for each forward pass."""

from collections import OrderedDict
from dataclasses import replace

import torch
from torch import Tensor

from finegrade.backends.local.query import Prompt, Query, Steps
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.protocol import Reply, Request
from finegrade.usage import Usage

_REMEMBERED = 1024  # replies


class Writer:
    """Continues prompts until the model ends its turn."""

    def __init__(self, vocabulary: Vocabulary, ends: int | list[int] | None) -> None:
        self._tokenizer = vocabulary.tokenizer
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._replies: OrderedDict[int, Reply] = OrderedDict()  # oldest first

    def write(self, prompt: Prompt, request: Request, limit: int) -> Steps:
        """The job for a request without labels. A prompt and a seed always give the same draws."""
        key = hash((prompt.tokens, request.seed, request.temperature, limit))
        if known := self._replies.get(key):
            yield Query(Prompt(prompt.tokens[:1], prompt.patches))  # a job takes at least one pass
            return known
        reply = self._replies[key] = yield from self._sample(prompt, request, limit)
        if len(self._replies) > _REMEMBERED:
            self._replies.popitem(last=False)
        return reply

    def _sample(self, prompt: Prompt, request: Request, limit: int) -> Steps:
        random = torch.Generator().manual_seed(hash((request.seed, prompt.tokens)) % 2**63)
        written: list[int] = []
        ended = False
        while not ended and len(written) < max(1, limit):
            logprobs = yield Query(replace(prompt, tokens=(*prompt.tokens, *written)))
            written.append(_draw(logprobs[0], request.temperature, random))
            ended = written[-1] in self._ends
        text = self._tokenizer.decode(
            written[:-1] if ended else written,
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        )
        usage = Usage(output_tokens=len(written))
        return Reply(text, finish="stop" if ended else "length", usage=usage)


def _draw(logprobs: Tensor, temperature: float, random: torch.Generator) -> int:
    if temperature <= 0:
        return int(logprobs.argmax())
    return int(torch.multinomial((logprobs / temperature).softmax(0), 1, generator=random))
