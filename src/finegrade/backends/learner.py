"""Learns from a server's refusals what to leave out of later requests."""

import re
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from finegrade.backends.plan import Plan, Quirks
from finegrade.backends.protocol import Reply, Request

_COMMON_CAP = 5  # of top_logprobs
_COMMON_MINIMUM = 16  # of the output limit
_MUST_THINK = r"unsupported value|supported values|be disabled|thinking mode|mandatory|\.disabled"
_SIGNS = {
    "named_tokens": r"token_ids",
    "breakpoints": r"prompt_cache_(breakpoint|options)|cache_control",
    "prefill": r"prefill|prefix\b|continue_final_message|add_generation_prompt"
    r"|(last|final) (message|role)|end with a user",
    "temperature": r"temperature",
    "system": r"system (role|message|instruction)|developer instruction|support 'system'",
    "logprobs": r"log[ _]?prob",
}


@dataclass(frozen=True)
class _Trial:
    """Guesses at why one request was refused, made when `known` was all that was known."""

    known: Quirks
    guesses: Quirks
    latest: Quirks


class Learner:
    """A refusal that names a field is believed at once.

    Any other may be the fault of that one request, so only that request goes on to do without
    one thing after another. What it dropped last is remembered once the server accepts it.
    """

    def __init__(self) -> None:
        self.known = Quirks()
        self._accepted: set[str] = set()
        self._trials: WeakKeyDictionary[Request, _Trial] = WeakKeyDictionary()

    def quirks(self, request: Request) -> Quirks:
        trial = self._trials.get(request) if self._trials else None
        return self.known | trial.guesses if trial else self.known

    def refused(self, request: Request, plan: Plan, known: Quirks, reason: str) -> bool:
        """Whether to send again. `known` is what was known when the plan was made."""
        lesson = _stated(plan, reason)
        if lesson and known | lesson == known:
            lesson = None  # it did not help the last time
        if lesson and not lesson.refused & self._accepted:
            self.known |= lesson
            return True
        if known != self.known:
            return True
        lesson = lesson or _guess(plan, plan.features - self._accepted, not self._accepted)
        earlier = self._trials.pop(request, None)
        if lesson:
            self._trials[request] = _Trial(
                known, earlier.guesses | lesson if earlier else lesson, lesson
            )
        return bool(lesson)

    def accepted(self, request: Request, plan: Plan, known: Quirks, reply: Reply) -> None:
        self._accepted |= plan.features
        trial = self._trials.pop(request, None) if self._trials else None
        if trial and trial.known == known:
            self.known |= trial.latest
        if (reply.thinking or reply.usage.reasoning_tokens) and not plan.prefill:
            self.known |= Quirks(thinks=not plan.may_think, thinks_when_allowed=True)


def _without(feature: str, thinks: bool = False) -> Quirks:
    return Quirks(frozenset([feature]), thinks=thinks)


def _stated(plan: Plan, reason: str) -> Quirks | None:
    """The lesson in a refusal that names something which the plan used."""
    numbers = [int(n) for n in re.findall(r"(?<![\w.=-])\d{1,9}(?![\w-]|\.\d)", reason)]
    named = [f for f, sign in _SIGNS.items() if f in plan.features and re.search(sign, reason)]
    if named[:1] == ["logprobs"] or not named:
        for name in plan.fields:
            if re.search(_sign(name, name in plan.endpoint.thinking_off), reason):
                return _without(name, thinks=bool(re.search(_MUST_THINK, reason)))
    if named[:1] == ["logprobs"]:
        if caps := [n for n in numbers if 1 < n < plan.top_logprobs]:
            return Quirks(top_logprobs=max(caps))
        if plan.top_logprobs > _COMMON_CAP and re.search(r"top_logprobs|range|exceed|too ", reason):
            return Quirks(top_logprobs=_COMMON_CAP)
    if named:
        return _without(named[0])
    if re.search(r"max_?(completion_|output_?)?tokens", reason):
        return _about_limit(plan, reason, numbers)
    return None


def _sign(field: str, switches_thinking: bool) -> str:
    """Fields such as `provider` are plain words too, so those count only when marked as fields."""
    if switches_thinking:
        return rf"{re.escape(field)}|think|reasoning"
    name = re.escape(field)
    return name if "_" in field else rf"""(['"`=]|(field|argument|parameter|supplied):? ){name}\b"""


def _about_limit(plan: Plan, reason: str, numbers: list[int]) -> Quirks | None:
    if re.search(r"was reached|higher|below|at least|too (small|low)|greater than or|>=", reason):
        floor = min((n for n in numbers if n > plan.limit), default=_COMMON_MINIMUM)
        if floor > plan.limit:
            return Quirks(min_tokens=floor)
        return Quirks(thinks=True)
    if caps := [n for n in numbers if 256 <= n < plan.limit and n not in (400, 422)]:
        return Quirks(max_tokens=max(caps))
    return _without(plan.limit_field) if plan.limit_field else None


def _guess(plan: Plan, suspects: frozenset[str], untried: bool) -> Quirks | None:
    """The next thing to do without, the likeliest and least missed first."""
    extra = plan.endpoint.extra  # asked for on purpose
    ours = [name for name in plan.fields if name not in extra]
    for feature in ("named_tokens", "breakpoints", *ours, "prefill", "temperature", *extra):
        if feature in suspects:
            return _without(feature)
    if "logprobs" in suspects and plan.top_logprobs > _COMMON_CAP:
        return Quirks(top_logprobs=_COMMON_CAP)
    if untried and plan.limit < _COMMON_MINIMUM:
        return Quirks(min_tokens=_COMMON_MINIMUM)
    if plan.limit_field in suspects and plan.limit_field == plan.endpoint.limit_field:
        return _without(plan.limit_field)
    return _without("logprobs") if "logprobs" in suspects else None
