"""Logprobs of the labels by their token ids, on vLLM and SGLang: none falls outside a top 20."""

import asyncio
from dataclasses import replace
from weakref import WeakKeyDictionary

import msgspec

from finegrade.backends.failures import RefusalError, UnreachableError, decode
from finegrade.backends.link import Link
from finegrade.backends.plan import Plan
from finegrade.backends.protocol import PlainToken, Reply
from finegrade.backends.wires import chat
from finegrade.backends.wires.tokens import with_own
from finegrade.errors import SetupError, TransientError
from finegrade.usage import Usage

READOUT = "named-token"
_MOST_IDS = 128  # vLLM's cap

_Entry = tuple[float | None, int, str]  # logprob, id and text
_vocabularies: WeakKeyDictionary[Link, tuple[asyncio.Lock, dict[str, list[int]]]] = (
    WeakKeyDictionary()
)


class _Tokenized(msgspec.Struct):
    tokens: list[int]


class _Meta(msgspec.Struct):
    finish_reason: dict[str, object]
    output_token_logprobs: list[_Entry]
    output_token_ids_logprobs: list[list[_Entry]] | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0


class _Generated(msgspec.Struct):
    text: str
    meta_info: _Meta


async def complete(link: Link, plan: Plan) -> Reply:
    try:
        if ids := await _label_ids(link, plan):
            ask = _vllm if plan.endpoint.named_tokens == "vllm" else _sglang
            return await ask(link, plan, ids)
    except UnreachableError:
        raise
    except SetupError as error:
        # A gateway may serve only the chat route. If the key is at fault, that route will say so.
        raise RefusalError(str(error), "token_ids") from None
    return await chat.complete(link, plan)


async def _label_ids(link: Link, plan: Plan) -> dict[int, str]:
    """Each spelling of a label that is one token. Empty unless every label has one."""
    lock, known = _vocabularies.setdefault(link, (asyncio.Lock(), {}))
    ids: dict[int, str] = {}
    async with lock:
        for label in plan.request.labels:
            forms = dict.fromkeys((label, label.capitalize()))
            for spelling in (space + form for form in forms for space in ("", " ")):
                if spelling not in known:
                    known[spelling] = await _tokenize(
                        link, {"model": plan.model, "prompt": spelling, "add_special_tokens": False}
                    )
                if len(known[spelling]) == 1:
                    ids[known[spelling][0]] = label
    return ids if set(ids.values()) == set(plan.request.labels) and len(ids) <= _MOST_IDS else {}


async def _tokenize(link: Link, body: object) -> list[int]:
    return decode(await link.send(f"{link.target.root}/tokenize", body), _Tokenized).tokens


async def _vllm(link: Link, plan: Plan, ids: dict[int, str]) -> Reply:
    body = chat.body(plan) | {"logprob_token_ids": list(ids)}
    reply = chat.read(link, plan, await link.send("/chat/completions", body))
    # Older releases ignore the field, and send their top 20.
    given = reply.tokens[0].alternatives if reply.tokens else ()
    missing = {label.lower() for label in ids.values()} - {t.strip().lower() for t, _ in given}
    return reply if missing else replace(reply, readout=READOUT)


async def _sglang(link: Link, plan: Plan, ids: dict[int, str]) -> Reply:
    """Only its native route takes ids, and that route applies no chat template."""
    sampling = {"max_new_tokens": plan.limit, "temperature": plan.request.temperature}
    template = {"model": plan.model, "messages": chat.body(plan)["messages"], **plan.fields}
    body = {
        "input_ids": await _tokenize(link, template | dict(plan.endpoint.prefill_fields)),
        "sampling_params": sampling,
        "return_logprob": True,
        "return_text_in_logprobs": True,
        "token_ids_logprob": list(ids),
    }
    generated = decode(await link.send(f"{link.target.root}/generate", body), _Generated)
    meta = generated.meta_info
    if meta.finish_reason.get("type") == "abort":
        raise TransientError("The server gave no reply (abort).")
    if meta.output_token_ids_logprobs is None:
        raise RefusalError("The server ignored token_ids_logprob.", "token_ids")
    positions = zip(meta.output_token_logprobs, meta.output_token_ids_logprobs, strict=False)
    return Reply(
        generated.text,
        [
            PlainToken(text, with_own(text, logprob, [(t, value) for value, _, t in named]))
            for (logprob, _, text), named in positions
        ],
        finish="length" if meta.finish_reason.get("type") == "length" else "stop",
        usage=Usage(
            input_tokens=meta.prompt_tokens,
            cached_input_tokens=meta.cached_tokens,
            output_tokens=meta.completion_tokens,
        ),
        readout=READOUT,
    )
