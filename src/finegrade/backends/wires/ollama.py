"""Ollama's own chat route. Its OpenAI route cuts a long prompt and says nothing."""

from typing import Any

import msgspec

from finegrade.backends.failures import decode, failure_inside
from finegrade.backends.link import Link
from finegrade.backends.plan import Plan
from finegrade.backends.protocol import Reply
from finegrade.backends.wires.parts import conversation, encoded, merged
from finegrade.backends.wires.tokens import LazyToken
from finegrade.content import Image
from finegrade.errors import TransientError
from finegrade.usage import Usage


class _Message(msgspec.Struct):
    content: str = ""
    thinking: str = ""


class _Response(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    logprobs: list[LazyToken] | None = None
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Any = None


async def complete(link: Link, plan: Plan) -> Reply:
    parts = merged((*plan.shared, plan.question))
    images = [encoded(part) for part in parts if isinstance(part, Image)]
    # Ollama puts each image at the next "[img]", so the text must hold none of its own.
    texts = (p.replace("[img", "[ img") if isinstance(p, str) else "[img]" for p in parts)
    options = {
        "num_predict": plan.limit,
        "num_ctx": plan.endpoint.context,
        "temperature": plan.temperature,
    }
    body = {
        "model": plan.model,
        "messages": conversation(plan, {"content": "".join(texts), "images": images}),
        "options": {name: value for name, value in options.items() if value is not None},
        "logprobs": bool(plan.top_logprobs),
        "top_logprobs": plan.top_logprobs,
        "stream": False,
        "truncate": False,
        "shift": False,
        **plan.fields,
    }
    response = decode(await link.send(f"{link.target.root}/api/chat", body), _Response)
    if response.error:
        raise failure_inside(link.target, response.error)
    if not response.done:
        raise TransientError("The server gave no reply, or only the start of one.")
    return Reply(
        response.message.content,
        response.logprobs or (),
        response.message.thinking,
        "length" if response.done_reason == "length" else "stop",
        Usage(input_tokens=response.prompt_eval_count, output_tokens=response.eval_count),
    )
