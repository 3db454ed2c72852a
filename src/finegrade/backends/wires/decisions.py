"""The Decisions endpoints of OpenAI and Gemini: a distribution over levels, and no text."""

import copy
import inspect
import math
from typing import Any

import msgspec

from finegrade.backends.failures import decode, failure_inside
from finegrade.backends.link import Link
from finegrade.backends.plan import Plan
from finegrade.backends.protocol import PlainToken, Reply
from finegrade.backends.wires.parts import (
    Block,
    blocks,
    conversation,
    data_url,
    encoded,
    openai_blocks,
)
from finegrade.content import Part
from finegrade.errors import SetupError, TransientError
from finegrade.usage import Usage

_Answer = tuple[dict[str, float] | None, Usage]  # each level's probability; None if refused


class _Level(msgspec.Struct):
    label: str
    probability: float


class _OpenAIAnswer(msgspec.Struct):
    type: str
    probabilities: tuple[_Level, ...] = ()


class _CacheCounts(msgspec.Struct):
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class _OpenAIUsage(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: _CacheCounts = msgspec.field(default_factory=_CacheCounts)


class _OpenAIDecision(msgspec.Struct):
    answers: tuple[_OpenAIAnswer, ...] = ()
    usage: _OpenAIUsage = msgspec.field(default_factory=_OpenAIUsage)
    error: Any = None


class _GeminiAnswer(msgspec.Struct):
    probabilities: dict[int, float]


class _GeminiUsage(msgspec.Struct):
    total_input_tokens: int = 0
    total_cached_tokens: int = 0
    total_output_tokens: int = 0


class _GeminiDecision(msgspec.Struct):
    answers: dict[str, _GeminiAnswer] = {}
    prompt_feedback: dict[str, Any] | None = None
    usage: _GeminiUsage = msgspec.field(default_factory=_GeminiUsage)
    error: Any = None


async def complete(link: Link, plan: Plan) -> Reply:
    request = plan.request
    if not request.labels:
        raise SetupError(
            f"{plan.endpoint.name} gives scores and writes no text. Turn reasoning off, or let "
            "another model write and name this one as the scorer."
        )
    levels = _levels(request.labels, plan.endpoint.top_logprobs)
    tag = request.prefill[request.prefill.rfind("<") :].strip() or "the reply"
    instructions = f"Which of these belongs in {tag}, as the end of the input asks?"
    ask = _openai if plan.endpoint.wire == "openai-decisions" else _gemini
    shares, usage = await ask(link, plan, levels, instructions)
    if shares is None:
        return Reply("", finish="blocked", usage=usage)
    shares = {label: shares[label] for label in levels if shares.get(label, 0) > 0}
    if not shares:
        raise TransientError("The server's reply held no probabilities.")
    best = max(shares, key=shares.__getitem__)
    token = PlainToken(best, [(label, math.log(share)) for label, share in shares.items()])
    return Reply(best, [token], usage=usage, readout="decisions")


def _levels(labels: tuple[str, ...], cap: int) -> list[str]:
    """At most `cap` labels, evenly spaced from the worst to the best."""
    count = min(len(labels), cap)
    step = (len(labels) - 1) / max(1, count - 1)
    return [labels[round(step * i)] for i in reversed(range(count))]


async def _openai(link: Link, plan: Plan, levels: list[str], instructions: str) -> _Answer:
    question = {"type": "score", "instructions": instructions}
    body = {
        "model": plan.model,
        "input": conversation(plan, {"content": openai_blocks(plan, _openai_block)}),
        "questions": [{**question, "levels": [{"label": label} for label in levels]}],
        **plan.fields,
        **({"prompt_cache_options": {"mode": "explicit"}} if plan.breakpoints else {}),
    }
    decision = decode(await link.send("/decisions", body), _OpenAIDecision)
    if decision.error:
        raise failure_inside(link.target, decision.error)
    usage = Usage(
        input_tokens=decision.usage.input_tokens,
        cached_input_tokens=decision.usage.input_tokens_details.cached_tokens,
        cache_write_tokens=decision.usage.input_tokens_details.cache_write_tokens,
        output_tokens=decision.usage.output_tokens,
    )
    if any(answer.type == "refusal" for answer in decision.answers):
        return None, usage
    return {p.label: p.probability for a in decision.answers for p in a.probabilities}, usage


def _openai_block(part: Part) -> Block:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": data_url(part)}


async def _gemini(link: Link, plan: Plan, levels: list[str], instructions: str) -> _Answer:
    # This resource takes no retry setting with a call, and the client may be the user's.
    resource = copy.copy(link.client.decisions)
    resource.sdk_configuration = copy.copy(resource.sdk_configuration)
    resource.sdk_configuration.retry_config = None
    system = [_gemini_block(f"{plan.system}\n\n")] if plan.system else []
    sent = await link.call(
        lambda: resource.with_raw_response.create(
            api_version="v1beta",  # where the route is documented; the SDK would ask v1
            model=plan.model,
            input=system + blocks(plan, _gemini_block),
            questions={"q": {"type": "score", "instructions": instructions, "criteria": levels}},
            extra_body=plan.fields,
        ),
        inspect.iscoroutinefunction(resource.create),
    )
    decision = decode(sent.http_response.content, _GeminiDecision)
    if decision.error:
        raise failure_inside(link.target, decision.error)
    usage = Usage(
        input_tokens=decision.usage.total_input_tokens,
        cached_input_tokens=decision.usage.total_cached_tokens,
        output_tokens=decision.usage.total_output_tokens,
    )
    if (decision.prompt_feedback or {}).get("block_reason"):
        return None, usage
    shares = decision.answers["q"].probabilities if "q" in decision.answers else {}
    return {label: shares.get(index, 0.0) for index, label in enumerate(levels)}, usage


def _gemini_block(part: Part) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "mime_type": part.media_type, "data": encoded(part)}
