"""What to send for a request, given what its endpoint has been seen to refuse."""

import hashlib
from dataclasses import dataclass, replace

from finegrade.backends.endpoints import Endpoint, Fields
from finegrade.backends.protocol import Request
from finegrade.content import Content, encodable, estimate_tokens, text_of

UNLIMITED = 10**9
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_ROOM_FOR_TAGS = 48
_ROUTED_CHARS = 1024


@dataclass(frozen=True)
class Quirks:
    """What a server turned out to need. Lessons add up, in any order, with `|`."""

    refused: frozenset[str] = frozenset()  # features, named as in `Plan.features`
    top_logprobs: int = UNLIMITED
    min_tokens: int = 1
    max_tokens: int = UNLIMITED
    thinks: bool = False  # even when it is told not to
    thinks_when_allowed: bool = False

    def __or__(self, other: "Quirks") -> "Quirks":
        return Quirks(
            self.refused | other.refused,
            min(self.top_logprobs, other.top_logprobs),
            max(self.min_tokens, other.min_tokens),
            min(self.max_tokens, other.max_tokens),
            self.thinks or other.thinks,
            self.thinks_when_allowed or other.thinks_when_allowed,
        )


@dataclass(frozen=True)
class Plan:
    """A request as it will be sent. An empty or zero field is left out."""

    endpoint: Endpoint
    model: str
    request: Request
    system: str
    shared: Content
    question: str
    prefill: str
    top_logprobs: int
    named_tokens: bool
    limit_field: str
    limit: int
    temperature: float | None
    may_think: bool
    breakpoints: bool
    fields: Fields  # the vendor's own

    @property
    def features(self) -> frozenset[str]:
        """Everything in the plan that it could do without."""
        used = {
            "system": self.system,
            "prefill": self.prefill,
            "logprobs": self.top_logprobs,
            "named_tokens": self.named_tokens,
            "temperature": self.temperature is not None,
            "breakpoints": self.breakpoints,
            self.limit_field: self.limit_field,
        }
        if self.endpoint.decides:
            used = {"breakpoints": self.breakpoints}
        return frozenset(name for name, value in used.items() if value).union(self.fields)


def make_plan(endpoint: Endpoint, model: str, request: Request, quirks: Quirks) -> Plan:
    """The most of `request` that the endpoint takes."""
    request = _encodable(request)

    def takes(feature: str) -> bool:
        return feature not in quirks.refused

    prefill = request.prefill if endpoint.prefill is not False and takes("prefill") else ""
    may_think = request.reasoning and not prefill and endpoint.thinking_on is not None
    switch = (endpoint.thinking_on or {}) if may_think else endpoint.thinking_off
    fields = {**endpoint.extra, **switch}
    if endpoint.routing_field and request.shared:
        fields[endpoint.routing_field] = _routing_key(request)

    limit = request.max_tokens
    if request.prefill and not prefill:
        limit = max(limit, _ROOM_FOR_TAGS)  # the model has to write the tags itself
    if not prefill and (quirks.thinks or (may_think and (switch or quirks.thinks_when_allowed))):
        spare = (endpoint.context or UNLIMITED) - estimate_tokens(request.parts) - limit
        limit += max(0, min(endpoint.thinking_room, spare // 2))

    logprobs = bool(request.labels) and takes("logprobs")
    top_logprobs = min(endpoint.top_logprobs, quirks.top_logprobs) if logprobs else 0
    named = endpoint.named_tokens == "vllm" or (endpoint.named_tokens and not has_images(request))
    limit_fields = (endpoint.limit_field, *_LIMIT_FIELDS) if endpoint.wire == "chat" else ()
    system = request.system if takes("system") else ""
    return Plan(
        endpoint,
        model,
        request,
        system=system,
        shared=request.shared
        if system == request.system
        else (request.system + "\n\n", *request.shared),
        question=request.question,
        prefill=prefill,
        top_logprobs=top_logprobs,
        named_tokens=bool(named and prefill and logprobs and takes("named_tokens")),
        limit_field=next(filter(takes, limit_fields), ""),
        limit=min(max(limit, quirks.min_tokens), quirks.max_tokens),
        temperature=request.temperature if endpoint.temperature and takes("temperature") else None,
        may_think=may_think,
        breakpoints=endpoint.breakpoints and bool(request.shared) and takes("breakpoints"),
        fields={name: value for name, value in fields.items() if takes(name)},
    )


def has_images(request: Request) -> bool:
    return not all(isinstance(part, str) for part in request.shared)


def extra_output(endpoint: Endpoint, quirks: Quirks) -> int:
    """The most tokens that a plan may add to a request's limit."""
    thinks = endpoint.thinking_on or quirks.thinks or quirks.thinks_when_allowed
    return max(_ROOM_FOR_TAGS, quirks.min_tokens) + (endpoint.thinking_room if thinks else 0)


def _encodable(request: Request) -> Request:
    return replace(
        request,
        system=encodable(request.system),
        shared=tuple(encodable(p) if isinstance(p, str) else p for p in request.shared if p),
        question=encodable(request.question),
        prefill=encodable(request.prefill),
    )


def _routing_key(request: Request) -> str:
    """The same for prompts that start alike, so that they reach the machine with their prefix."""
    start = request.system + text_of(request.shared)[:_ROUTED_CHARS]
    return hashlib.blake2b(start.encode(), digest_size=12).hexdigest()
