"""Anthropic's Messages. It has no logprobs."""

import heapq
from typing import Any, Literal

import msgspec

from finegrade.backends.failures import decode, failure_inside
from finegrade.backends.link import Link
from finegrade.backends.plan import Plan
from finegrade.backends.protocol import Reply
from finegrade.backends.wires.parts import Block, blocks, encoded
from finegrade.content import Content, Part, estimate_tokens
from finegrade.errors import TransientError
from finegrade.usage import Usage

_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
_MOST_BREAKPOINTS = 4
_LOOKS_BACK = 20  # blocks before each breakpoint that are searched for a stored prefix
_FINISH: dict[str | None, Literal["stop", "length", "blocked"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "blocked",
}


class _Block(msgspec.Struct):
    text: str = ""
    thinking: str = ""


class _OutputDetails(msgspec.Struct):
    thinking_tokens: int = 0


class MessagesUsage(msgspec.Struct):
    input_tokens: int = 0  # leaves out the next two
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int = 0
    output_tokens_details: _OutputDetails | None = None

    def read(self) -> Usage:
        cached, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return Usage(
            input_tokens=self.input_tokens + cached + written,
            cached_input_tokens=cached,
            cache_write_tokens=written,
            output_tokens=self.output_tokens,
            reasoning_tokens=(self.output_tokens_details or _OutputDetails()).thinking_tokens,
        )


class _Message(msgspec.Struct):
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: MessagesUsage = msgspec.field(default_factory=MessagesUsage)
    error: Any = None


async def complete(link: Link, plan: Plan) -> Reply:
    content = blocks(plan, _block, _marks(plan.shared), _BREAKPOINT)
    messages: list[Block] = [{"role": "user", "content": content}]
    if plan.prefill:
        messages.append({"role": "assistant", "content": plan.prefill})
    body: dict[str, Any] = {"model": plan.model, "max_tokens": plan.limit, "messages": messages}
    if plan.system:
        body["system"] = plan.system
    if plan.temperature is not None:
        body["temperature"] = plan.temperature
    message = decode(await link.send("/v1/messages", body | dict(plan.fields)), _Message)
    if message.error:
        raise failure_inside(link.target, message.error)
    if message.content is None:
        raise TransientError("The server gave no reply.")
    return Reply(
        "".join(block.text for block in message.content),
        thinking="".join(block.thinking for block in message.content),
        finish=_FINISH.get(message.stop_reason, "stop"),
        usage=message.usage.read(),
    )


def _marks(shared: Content) -> set[int]:
    """The last part, and three more: the largest, or as far back as a growing run can be found."""
    last = len(shared) - 1
    if last >= _LOOKS_BACK:
        return set(range(last, -1, -_LOOKS_BACK)[:_MOST_BREAKPOINTS])
    sizes = [estimate_tokens([part]) for part in shared]
    return {last, *heapq.nlargest(_MOST_BREAKPOINTS - 1, range(last), key=sizes.__getitem__)}


def _block(part: Part) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": encoded(part)}
    return {"type": "image", "source": source}
