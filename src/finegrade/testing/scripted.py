"""A verifier whose opinions are given in advance."""

import math
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from finegrade.backends.protocol import PlainToken, Profile, Reply, Request
from finegrade.content import estimate_tokens, text_of
from finegrade.errors import RequestError
from finegrade.usage import Usage

_END = r"/candidate(?:_[AB])?>"
# Going from one `<` to the next is several times quicker on a long run than a lazy `.*?`.
_CANDIDATE = re.compile(rf"<candidate(_[AB])?>\n([^<]*(?:<(?!{_END})[^<]*)*)\n<{_END}")
_ANALYSIS = "A scripted analysis.\n"


class ScriptedVerifier:
    """Pass one as `model`. It gives each candidate the quality in [0, 1] that the script holds.

    `quality` maps a candidate's text to its quality, as a dict or a function. `slot_bias` is
    added in slot A of a pair. Other keywords are fields of its `Profile`. `requests` keeps what
    it was sent.
    """

    def __init__(
        self,
        quality: Mapping[str, float] | Callable[[str], float],
        slot_bias: float = 0.0,
        **profile: Any,
    ) -> None:
        self.quality = quality.__getitem__ if isinstance(quality, Mapping) else quality
        self.slot_bias = slot_bias
        self.requests: list[Request] = []
        self._profile = replace(Profile("scripted", uuid.uuid4().hex, prefill=True), **profile)

    async def profile(self) -> Profile:
        return self._profile

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        tokens = self.write(request) if request.labels else [PlainToken(_ANALYSIS)]
        usage = Usage(input_tokens=estimate_tokens(request.parts), output_tokens=len(tokens))
        text = "".join(token.text for token in tokens)
        return Reply(text, tokens if self._profile.logprobs else (), usage=usage)

    def write(self, request: Request) -> list[PlainToken]:
        """The tokens of the reply to a request for scores."""
        shown = _CANDIDATE.findall(text_of((*request.shared, request.question)))
        if not shown:
            return [PlainToken(_ANALYSIS)]
        try:
            values = {
                f"score{slot}": self.quality(text) + self.slot_bias * (slot == "_A")
                for slot, text in shown
            }
        except KeyError as error:
            raise RequestError(f"the script has no quality for {error}") from error
        if "<winner>" in request.question:
            a, b = values.values()
            values = {"winner": (1 + (a > b) - (a < b)) / 2}
        labels = {tag: label_token(value, request.labels) for tag, value in values.items()}
        if request.prefill:
            return [labels[request.prefill.rpartition("<")[2].rstrip(">")]]
        tokens = [PlainToken(_ANALYSIS)] if request.reasoning else []
        for tag, label in labels.items():
            tokens += [PlainToken(f"<{tag}>"), label, PlainToken(f" </{tag}>\n")]
        return tokens


def label_token(value: float, labels: tuple[str, ...]) -> PlainToken:
    """A token whose expected value, on evenly spaced labels, is `value`."""
    place = (1 - min(1, max(0, value))) * (len(labels) - 1)
    masses = {f" {label}": max(1e-12, 1 - abs(i - place)) for i, label in enumerate(labels)}
    alternatives = [(text, math.log(mass)) for text, mass in masses.items()]
    return PlainToken(max(masses, key=masses.__getitem__), alternatives)
