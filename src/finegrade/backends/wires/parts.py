"""A prompt as the blocks of a user message, with the places where a cache should cut."""

import base64
import itertools
from collections.abc import Callable, Collection, Iterable
from typing import Any

from finegrade.backends.plan import Plan
from finegrade.content import Image, Part, text_of

Block = dict[str, Any]

_OPENAI_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_OPENAI_LOOKS_BACK = 80


def encoded(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"


def merged(parts: Iterable[Part]) -> list[Part]:
    """Neighbouring texts as one, since some servers put a line break between blocks."""
    result: list[Part] = []
    for is_text, run in itertools.groupby(filter(None, parts), lambda p: isinstance(p, str)):
        pieces = list(run)
        result += [text_of(pieces)] if is_text else pieces
    return result


def blocks(
    plan: Plan,
    block: Callable[[Part], Block],
    marks: Collection[int] = (),
    mark: Block | None = None,
) -> list[Block]:
    """The user message. With breakpoints, `mark` goes on the shared parts numbered in `marks`."""
    if not plan.breakpoints:
        return [block(part) for part in merged((*plan.shared, plan.question))]
    result: list[Block] = []
    blank = ""  # a block of white space alone is refused, so it joins the next
    for index, part in enumerate((*plan.shared, plan.question)):
        if isinstance(part, str) and not part.strip():
            blank += part
        else:
            result.append(block(blank + part if isinstance(part, str) else part))
            blank = ""
        if index in marks and result:
            result[-1] |= mark or {}
    return result


def conversation(plan: Plan, user: Block, assistant: Block | None = None) -> list[Block]:
    """The system message, the user's, and the prefill with the fields in `assistant`."""
    messages = [{"role": "system", "content": plan.system}] if plan.system else []
    messages.append({"role": "user", **user})
    if plan.prefill:
        messages.append({"role": "assistant", "content": plan.prefill, **(assistant or {})})
    return messages


def openai_blocks(plan: Plan, block: Callable[[Part], Block]) -> list[Block]:
    """OpenAI writes at the last four breakpoints and reads at the last eighty."""
    count = len(plan.shared)
    return blocks(plan, block, range(count - _OPENAI_LOOKS_BACK, count), _OPENAI_BREAKPOINT)
