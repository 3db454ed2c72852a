"""Makes each reading once: from true probabilities where there are any, else from samples."""

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

import msgspec

from finegrade.backends.protocol import Profile, Request
from finegrade.errors import SetupError
from finegrade.prompts import Question
from finegrade.readout.draws import Drawer
from finegrade.scales import Distribution
from finegrade.scheduler import Line, gather, metered
from finegrade.usage import Usage


@dataclass(frozen=True)
class Verdict:
    """A finished reading. This is what the cache stores."""

    distributions: tuple[Distribution, ...]  # one for each of the question's tags
    readout: str
    reasoning: str = ""
    cap: int | None = None  # the characters that each candidate was cut to
    usage: Usage = field(default_factory=Usage)


class Reader:
    """Reads one model's scores. With `scorer`, that second model reads the first one's analysis."""

    def __init__(
        self, line: Line, scorer: Line | None = None, samples: int = 3, strict: bool = False
    ) -> None:
        self.line, self.scorer = line, scorer or line
        self.samples, self.strict = samples, strict
        self._draw = Drawer(self.line, self.scorer).draw

    async def read(self, question: Question, seed: int = 0) -> Verdict:
        """Equal questions with equal seeds are one reading."""
        profiles = [await self.line.profile(), await self.scorer.profile()]
        if self.strict and not profiles[1].logprobs:
            raise _no_probabilities(profiles[1])
        models = [(profile.name, profile.identity) for profile in profiles]
        key = (models, question.parts, question.scale, seed, self.samples, self.strict)
        return await self._once(key, lambda: self._measure(question, seed))

    async def write(self, request: Request) -> Verdict:
        """A verdict with no score, whose `reasoning` is the reply, or empty if that was cut off."""
        profile = await self.line.profile()

        async def send() -> Verdict:
            reply = await self.line.send(request)
            return Verdict((), "", reply.text if reply.finish == "stop" else "")

        return await self._once((profile.name, profile.identity, request), send)

    async def _once(self, key: object, make: Callable[[], Awaitable[Verdict]]) -> Verdict:
        async def work() -> bytes:
            with metered() as meter:
                verdict = await make()
            return msgspec.json.encode(replace(verdict, usage=meter.total))

        stored = await self.line.remember(
            hashlib.sha256(msgspec.msgpack.encode(key)).digest(), work
        )
        return msgspec.json.decode(stored, type=Verdict)

    async def _measure(self, question: Question, seed: int) -> Verdict:
        """True probabilities if any reply has them; else the share of samples for each label."""
        first, *others = range(seed * self.samples, (seed + 1) * self.samples)
        draws = [await self._draw(question, first)]
        if not draws[0].has_probabilities:
            draws += await gather(self._draw(question, other) for other in others)
        scale = question.scale
        for draw in draws:
            if draw.has_probabilities:
                found = tuple(scale.distribution(m.masses or {}, m.written) for m in draw.marks)
                return Verdict(found, draw.readout, draw.reasoning, draw.cap)
        if self.strict:
            raise _no_probabilities(await self.scorer.profile())
        sampled = []
        for marks in zip(*(draw.marks for draw in draws), strict=True):
            written = [m.written or scale.distribution(m.masses or {}).label for m in marks]
            shares = {label: n / len(written) for label, n in Counter(written).items()}
            sampled.append(scale.distribution(shares, written[0]))
        return Verdict(tuple(sampled), "sampling", draws[0].reasoning, draws[0].cap)


def _no_probabilities(profile: Profile) -> SetupError:
    return SetupError(
        f"{profile.name} gives no token probabilities, and `strict` refuses to sample instead. "
        "Name a model that does as `scorer`, or turn `strict` off."
    )
