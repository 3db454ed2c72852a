"""OpenAI's Chat Completions, and the many servers that copy it."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from finegrade.backends.failures import decode, failure_inside
from finegrade.backends.link import Link
from finegrade.backends.plan import Plan
from finegrade.backends.protocol import PlainToken, Reply, Token
from finegrade.backends.wires.parts import Block, conversation, data_url, openai_blocks
from finegrade.backends.wires.tokens import LazyToken, spelled, with_own
from finegrade.content import Part
from finegrade.errors import TransientError
from finegrade.usage import Usage

_FINISH: dict[str | None, Literal["stop", "length", "blocked"]] = {
    "length": "length",
    "content_filter": "blocked",
}
_INTERRUPTED = ("error", "abort", "aborted", "insufficient_system_resource")


_Maps = list[dict[str, float | None] | None] | dict[str, float | None] | None


class _Logprobs(msgspec.Struct):
    content: list[LazyToken] | None = None
    # Together sends parallel arrays instead.
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: _Maps = None

    def read(self, beside: _Maps) -> Sequence[Token]:
        if self.content or not self.tokens:
            return self.content or ()
        maps = self.top_logprobs or beside
        tops = [maps] if isinstance(maps, dict) else maps
        columns = itertools.zip_longest(self.tokens, self.token_logprobs or (), tops or ())
        return [
            PlainToken(text, with_own(text, logprob, list((top or {}).items())))
            for text, logprob, top in itertools.islice(columns, len(self.tokens))
        ]


class _Message(msgspec.Struct):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    logprobs: _Logprobs | None = None
    top_logprobs: _Maps = None
    finish_reason: str | None = None
    error: Any = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class ChatUsage(_Details):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None

    def read(self) -> Usage:
        prompt = self.prompt_tokens_details or self
        return Usage(
            input_tokens=self.prompt_tokens or 0,
            cached_input_tokens=self.prompt_cache_hit_tokens or prompt.cached_tokens or 0,
            cache_write_tokens=prompt.cache_write_tokens or 0,
            output_tokens=self.completion_tokens or 0,
            reasoning_tokens=(self.completion_tokens_details or self).reasoning_tokens or 0,
        )


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: ChatUsage | None = None
    error: Any = None


async def complete(link: Link, plan: Plan) -> Reply:
    path = "/chat/completions"
    if plan.prefill and plan.endpoint.prefix_path:
        path = link.target.root.removesuffix("/beta") + plan.endpoint.prefix_path
    return read(link, plan, await link.send(path, body(plan)))


def body(plan: Plan) -> dict[str, Any]:
    """The JSON of the request."""
    endpoint = plan.endpoint
    content = openai_blocks(plan, _block)
    plain = len(content) == 1 and content[0].keys() == {"type", "text"}
    user = {"content": content[0]["text"] if plain else content}
    messages = conversation(plan, user, {"prefix": True} if endpoint.prefix_path else None)
    fields: dict[str, Any] = {"model": plan.model, "messages": messages}
    if plan.prefill:
        fields |= endpoint.prefill_fields
    if plan.top_logprobs and endpoint.integer_logprobs:
        fields["logprobs"] = plan.top_logprobs
    elif plan.top_logprobs:
        fields |= {"logprobs": True, "top_logprobs": plan.top_logprobs}
    if plan.limit_field:
        fields[plan.limit_field] = plan.limit
    if plan.temperature is not None:
        fields["temperature"] = plan.temperature
    if plan.breakpoints:
        fields["prompt_cache_options"] = {"mode": "explicit"}  # the question is not worth a write
    return fields | dict(plan.fields)


def _block(part: Part) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def read(link: Link, plan: Plan, raw: bytes) -> Reply:
    """The reply in the server's bytes."""
    completion = decode(raw, _Completion)
    choice = completion.choices[0] if completion.choices else _Choice()
    if error := completion.error or choice.error:
        raise failure_inside(link.target, error)
    if choice.finish_reason in _INTERRUPTED or not (choice.message or choice.finish_reason):
        raise TransientError(f"The server gave no reply ({choice.finish_reason or 'no choices'}).")
    message = choice.message or _Message()
    tokens = choice.logprobs.read(choice.top_logprobs) if choice.logprobs else ()
    text, thinking = message.content or "", message.reasoning_content or message.reasoning or ""
    if plan.prefill:
        if not text:  # vLLM's reasoning parser takes a continuation for thinking
            text, thinking = thinking or spelled(tokens), ""
        # llama.cpp repeats the prefill. So does a model that never saw it, but in its tokens too.
        if not spelled(tokens).startswith(plan.prefill):
            text = text.removeprefix(plan.prefill)
    finish = "blocked" if message.refusal else _FINISH.get(choice.finish_reason, "stop")
    return Reply(text, tokens, thinking, finish, (completion.usage or ChatUsage()).read())
