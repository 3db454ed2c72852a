"""Gemini's generateContent, on the Developer API and on Vertex."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from finegrade.backends.failures import decode, failure_inside
from finegrade.backends.link import Link
from finegrade.backends.plan import Plan
from finegrade.backends.protocol import Reply, Token
from finegrade.backends.wires.parts import Block, blocks
from finegrade.backends.wires.tokens import with_own
from finegrade.content import Part
from finegrade.errors import TransientError
from finegrade.usage import Usage

_FINISH: dict[str, Literal["stop", "length"]] = {"STOP": "stop", "MAX_TOKENS": "length"}
_INTERRUPTED = ("", "OTHER", "FINISH_REASON_UNSPECIFIED")


class _Camel(msgspec.Struct, rename="camel"):
    """Google's JSON leaves out every field that is zero or empty."""


class _Choice(_Camel):
    token: str = ""
    log_probability: float = 0.0


class _Top(_Camel):
    candidates: tuple[_Choice, ...] = ()


@dataclass(frozen=True, slots=True)
class _Token:
    text: str
    logprob: float
    top: msgspec.Raw | bytes

    @property
    def alternatives(self) -> Sequence[tuple[str, float]]:
        others = [(c.token, c.log_probability) for c in decode(self.top, _Top).candidates]
        return with_own(self.text, self.logprob, others)


class _Logprobs(_Camel):
    chosen_candidates: tuple[_Choice, ...] = ()
    top_candidates: tuple[msgspec.Raw, ...] = ()

    def read(self) -> list[Token]:
        tops = self.top_candidates or [b"{}"] * len(self.chosen_candidates)
        pairs = zip(self.chosen_candidates, tops, strict=False)
        return [_Token(chosen.token, chosen.log_probability, top) for chosen, top in pairs]


class _Part(_Camel):
    text: str = ""
    thought: bool = False


class _Content(_Camel):
    parts: tuple[_Part, ...] = ()


class _Candidate(_Camel):
    content: _Content | None = None
    finish_reason: str = ""
    logprobs_result: _Logprobs | None = None


class _Usage(_Camel):
    prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0  # leaves out the thoughts
    thoughts_token_count: int = 0

    def read(self) -> Usage:
        return Usage(
            input_tokens=self.prompt_token_count,
            cached_input_tokens=self.cached_content_token_count,
            output_tokens=self.candidates_token_count + self.thoughts_token_count,
            reasoning_tokens=self.thoughts_token_count,
        )


class _Response(_Camel):
    candidates: tuple[_Candidate, ...] = ()
    prompt_feedback: dict[str, Any] | None = None
    usage_metadata: _Usage | None = None
    error: Any = None


async def complete(link: Link, plan: Plan) -> Reply:
    contents = [{"role": "user", "parts": blocks(plan, _block)}]
    if plan.prefill:
        contents.append({"role": "model", "parts": [_block(plan.prefill)]})
    config = {
        "system_instruction": plan.system or None,
        "max_output_tokens": plan.limit,
        "temperature": plan.temperature,
        "response_logprobs": bool(plan.top_logprobs) or None,
        "logprobs": plan.top_logprobs or None,
        "automatic_function_calling": {"disable": True},
        "should_return_http_response": True,
        "http_options": {"retry_options": {"attempts": 1}},
        **plan.fields,
    }
    generate = link.client.models.generate_content
    sent = await link.call(
        lambda: generate(model=plan.model, contents=contents, config=config),
        inspect.iscoroutinefunction(generate),
    )
    response = decode(sent.sdk_http_response.body, _Response)
    if response.error:
        raise failure_inside(link.target, response.error)
    usage = (response.usage_metadata or _Usage()).read()
    if (response.prompt_feedback or {}).get("blockReason"):
        return Reply("", finish="blocked", usage=usage)
    candidate = response.candidates[0] if response.candidates else _Candidate()
    if candidate.finish_reason in _INTERRUPTED:
        raise TransientError(f"The server gave no reply ({candidate.finish_reason or 'empty'}).")
    parts = (candidate.content or _Content()).parts
    return Reply(
        "".join(part.text for part in parts if not part.thought),
        (candidate.logprobs_result or _Logprobs()).read(),
        "".join(part.text for part in parts if part.thought),
        _FINISH.get(candidate.finish_reason, "blocked"),
        usage,
    )


def _block(part: Part) -> Block:
    if isinstance(part, str):
        return {"text": part}
    return {"inline_data": {"mime_type": part.media_type, "data": part.data}}
