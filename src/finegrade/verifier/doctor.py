"""Finds out, in a few small calls, what a model can do as a verifier."""

import uuid
from dataclasses import dataclass, field
from statistics import fmean

from finegrade.backends import Backend, Profile, Reply, Request, open_backend
from finegrade.scheduler.line import CACHEABLE_TOKENS, Line
from finegrade.usage import Tally, Usage
from finegrade.verifier import choosing, scoring
from finegrade.verifier.calls import open_judge, perform
from finegrade.verifier.options import Model, Options
from finegrade.verifier.setup import Setup

_TASK, _RIGHT, _WRONG = "What is the capital of France?", "Paris.", "Bananas are yellow."
_MARGIN = 0.1


@dataclass(frozen=True)
class Diagnosis:
    model: str
    logprobs: bool
    alternatives: int  # the most that came with one token
    mass: float | None  # the share of probability on the scale
    prefill: bool
    prefix_cache: bool  # whether the server reported cached tokens
    context: int | None
    readout: str  # this and the next two are what `select` will use
    reasoning: bool
    strategy: str
    right: float
    wrong: float
    tells_right_from_wrong: bool
    usage: Usage
    warnings: list[str]


@dataclass
class _Watched:
    """A back end whose replies are kept."""

    backend: Backend
    replies: list[Reply] = field(default_factory=list)

    async def profile(self) -> Profile:
        return await self.backend.profile()

    async def complete(self, request: Request) -> Reply:
        reply = await self.backend.complete(request)
        self.replies.append(reply)
        return reply


async def diagnose(options: Options, model: Model | None) -> Diagnosis:
    """Check one model in the mode that `options` set. Nothing comes from the cache."""
    watched = _Watched(open_backend(model, options.client))
    setup = Setup(options.but(cache=False)).with_model(watched, options.scorer, price=options.price)
    right = await perform(setup, scoring.score, (_TASK, [_RIGHT]))
    wrong = await perform(setup, scoring.score, (_TASK, [_WRONG]))
    tokens = [token for reply in watched.replies for token in reply.tokens[-16:]]
    alternatives = max((len(token.alternatives) for token in tokens), default=0)
    true = [r for r in right.readings + wrong.readings if r.readout != "sampling"]
    masses = [d.mass for reading in true for d in reading.distributions]
    line = setup.line(watched, Tally())
    line.tally.add(right.usage + wrong.usage)
    prefill, prefix_cache = await _prefill_works(line), await _prefix_cache_works(line)
    judge = await open_judge(setup, (_TASK, [_RIGHT]))
    return Diagnosis(
        model=right.model,
        logprobs=alternatives > 1 and bool(masses),
        alternatives=alternatives,
        mass=fmean(masses) if masses else None,
        prefill=prefill,
        prefix_cache=prefix_cache,
        context=judge.members[0].profile.context,
        readout=right.readout,
        reasoning=judge.members[0].style.reasoning,
        strategy=choosing.strategy_name(judge),
        right=right.value,
        wrong=wrong.value,
        tells_right_from_wrong=right.value - wrong.value >= _MARGIN,
        usage=line.tally.total,
        warnings=list(dict.fromkeys(right.warnings + wrong.warnings)),
    )


async def _prefill_works(line: Line) -> bool:
    """Only a model that was handed the start of this sentence will finish it."""
    profile = await line.profile()
    if profile.prefill is False or profile.exact:
        return profile.exact and profile.writes
    request = Request("", (), "Say hello.", 8, "The capital of France is", temperature=0)
    return "Paris" in (await line.send(request)).text


async def _prefix_cache_works(line: Line) -> bool:
    profile, tally = await line.profile(), line.tally
    words = min(4 * CACHEABLE_TOKENS + 100, (profile.context or 2**31) // 2)  # Gemini's minimum
    filler = (uuid.uuid4().hex, " and" * words)
    for number in range(max(1, profile.warmups) + 1):
        if tally.total.cached_input_tokens:
            break
        labels = () if profile.writes else ("Yes", "No")
        await line.send(Request("", filler, f"\nIs {number} even?", max_tokens=2, labels=labels))
    return tally.total.cached_input_tokens > 0
