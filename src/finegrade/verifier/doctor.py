"""Finds out, in a few small calls, what a model can do as a verifier."""

import uuid
from dataclasses import dataclass, field
from statistics import fmean

from finegrade.backends import Backend, Profile, Reply, Request, open_backend
from finegrade.errors import UnjudgedError
from finegrade.scheduler.line import CACHEABLE_TOKENS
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
    """A back end whose exchanges are kept."""

    backend: Backend
    exchanges: list[tuple[Request, Reply]] = field(default_factory=list)

    async def profile(self) -> Profile:
        return await self.backend.profile()

    async def complete(self, request: Request) -> Reply:
        reply = await self.backend.complete(request)
        self.exchanges.append((request, reply))
        return reply


async def diagnose(options: Options, model: Model | None) -> Diagnosis:
    """Check one model in the mode that `options` set. Nothing comes from the cache."""
    watched = _Watched(open_backend(model, options.client))
    setup = Setup(options.but(cache=False)).with_model(watched, options.scorer, price=options.price)
    right = await perform(setup, scoring.score, (_TASK, [_RIGHT]))
    wrong = await perform(setup, scoring.score, (_TASK, [_WRONG]))
    tokens = [token for _, reply in watched.exchanges for token in reply.tokens[-16:]]
    alternatives = max((len(token.alternatives) for token in tokens), default=0)
    true = [r for r in right.readings + wrong.readings if r.readout != "sampling"]
    masses = [d.mass for reading in true for d in reading.distributions]
    tally = Tally()
    tally.add(right.usage + wrong.usage)
    prefill = await _prefill_works(setup, watched, tally)
    prefix_cache = await _prefix_cache_works(setup, watched, tally)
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
        usage=tally.total,
        warnings=list(dict.fromkeys(right.warnings + wrong.warnings)),
    )


async def _prefill_works(setup: Setup, watched: _Watched, tally: Tally) -> bool:
    """A model that was really handed the open tag does not write it again."""
    if (await watched.profile()).prefill is False:
        return False
    if not watched.exchanges[-1][0].prefill:
        direct = setup.with_model(watched, reasoning=False, n_evaluations=1)
        try:
            tally.add((await perform(direct, scoring.score, (_TASK, [_RIGHT]))).usage)
        except UnjudgedError:
            return False
    request, reply = watched.exchanges[-1]
    refused = (await watched.profile()).prefill is False
    return bool(request.prefill) and not refused and "<score" not in reply.text


async def _prefix_cache_works(setup: Setup, watched: _Watched, tally: Tally) -> bool:
    profile, line = await watched.profile(), setup.line(watched, tally)
    words = min(4 * CACHEABLE_TOKENS + 100, (profile.context or 2**31) // 2)  # Gemini's minimum
    filler = (uuid.uuid4().hex, " and" * words)
    for number in range(max(1, profile.warmups) + 1):
        if tally.total.cached_input_tokens:
            break
        labels = () if profile.writes else ("Yes", "No")
        await line.send(Request("", filler, f"\nIs {number} even?", max_tokens=2, labels=labels))
    return tally.total.cached_input_tokens > 0
