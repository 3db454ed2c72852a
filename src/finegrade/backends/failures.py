"""What each failure of any provider means, as one of finegrade's errors."""

import email.utils
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from finegrade.backends.target import Target
from finegrade.errors import (
    ContextError,
    InputError,
    RateLimitError,
    RequestError,
    SetupError,
    TransientError,
    VerifierError,
)

T = TypeVar("T")

TEXT_ONLY = "This model reads only text. Choose one that takes images."
_MESSAGE_LIMIT = 600
_NETWORK = {"OSError", "RequestError", "TransportError", "ClientError", "APIConnectionError"}
_CONNECTING = {"ConnectError", "ConnectTimeout", "ClientConnectorError"}
_WORDS = ("error", "message", "detail", "details", "msg", "metadata", "raw")
_FACTS = ("type", "code", "param", "loc", "n_ctx", "n_prompt_tokens", "retryDelay")
_OVERFLOW = (
    r"context[ _](length|size|window|limit)|prompt is too long|maximum model length"
    r"|input token count|maximum allowed (input )?length|input length|request_too_large"
    r"|prompt is longer|max_new_tokens. must be <=|at least 1, got -"
)
_CONTEXT_LIMIT = (
    r"n_ctx\W+(\d+)",
    r"(?:context (?:length|size|window)|(?:model|allowed) length|allowed|limit)"
    r"(?: is| of)?[ (]+(\d+)",
    r"(?:>|<=) (\d+)",
)
_PROMPT_TOKENS = (
    r"n_prompt_tokens\W+(\d+)",
    r"(\d+) (?:in the messages|input tokens|of text input|tokens from the input|`inputs`)",
    r"(?:resulted in|requested|about|too long:) (\d+)",
    r"(?:count|input|length|prompt) \((?:length )?(\d+)",
)
_NO_IMAGES = (
    r"(image|vision|multi-?modal)[^.]{0,60}(not (supported|enabled)|only supported|unsupported by)"
    r"|(not support|no endpoints found that support|not a|unknown variant)\W+(\w+ )?"
    r"(image(?! format| type)|vision|multi-?modal)|at most 0 image|missing data required for image"
)
_NO_BALANCE = r"insufficient[ _](quota|balance|credits)|credit balance|spend(ing)? (cap|limit)"
_BAD_KEY = r"api[ _]key (not valid|invalid|expired)|(invalid|incorrect)[ _]api[ _]key"
_NO_MODEL = (
    r"model[ _]not[ _](found|exist|available)|deploymentnotfound|(invalid|unknown) model"
    r"|not a valid model|supported api model names|model \S+ (does not exist|not found)"
)
_CONTENT = r"content[ _](filter|policy|management|exists risk)|flagged|moderation|invalid_prompt"


class RefusalError(RequestError):
    """The server will not take the request as it is. A field of it may be the cause."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason.lower()


class UnreachableError(SetupError):
    """Nothing has ever answered at the address."""


def failure(target: Target, status: int, body: Any, headers: Mapping[str, str]) -> VerifierError:
    """The error for a reply's status and its body, whether that is decoded JSON or text."""
    if isinstance(body, str):
        with suppress(msgspec.DecodeError):
            body = msgspec.json.decode(body)
    reason = target.redact(_describe(body))[:_MESSAGE_LIMIT]
    said = f"{target.endpoint.name} at {target.address} answered {status}: {reason}"

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, reason, re.IGNORECASE))

    if status == 402 or (status < 500 and says(_NO_BALANCE)):
        return SetupError(f"{said}\nThe account has no balance. Add some, or {_set_key(target)}.")
    if status == 429:
        return RateLimitError(said, _retry_after(headers, reason))
    if status in (400, 403) and says(_CONTENT):
        return RequestError(said)
    if status in (401, 403) or says(_BAD_KEY):
        return SetupError(f"{said}\nThe key was refused: {_set_key(target)}.")
    if says(_NO_IMAGES):
        return InputError(f"{said}\n{TEXT_ONLY}")
    # llama.cpp answers 500 when other requests have filled its shared context: that passes.
    if status == 413 or (status < 500 and says(_OVERFLOW)):
        return ContextError(said, _number(_CONTEXT_LIMIT, reason), _number(_PROMPT_TOKENS, reason))
    if says(r"can handle the requested parameters|role not supported|prefill is incompatible"):
        return RefusalError(said, reason)  # OpenRouter's 404, and the 500 of a chat template
    if 300 <= status < 400 or status in (404, 405, 410) or (status < 500 and says(_NO_MODEL)):
        return SetupError(
            f"{said}\nThe model or the route is unknown there. Check the model's name (model=, "
            f"--model or FINEGRADE_MODEL) and the address ({_address_setting(target)})."
        )
    if status < 300 or status in (408, 409, 425, 499) or (status >= 500 and status != 501):
        return TransientError(said)
    return RefusalError(said, reason)


def failure_inside(target: Target, error: Any) -> VerifierError:
    """The error for a reply whose status was 200 and whose body says otherwise."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return failure(target, int(code), error, {})
    meant = failure(target, 400, error, {})
    return failure(target, 500, error, {}) if isinstance(meant, RefusalError) else meant


def broken_link(target: Target, error: BaseException, answered: bool) -> VerifierError:
    """The error for a connection that failed. `answered`: whether the server ever has."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    said = target.redact(f"{type(causes[-1]).__name__}: {causes[-1]}")
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}  # of any SDK
    if not kinds & _NETWORK:
        return SetupError(f"The client for {target.endpoint.name} could not send ({said}).")
    if kinds & _CONNECTING and not answered and "ConnectionResetError" not in kinds:
        return UnreachableError(
            f"Nothing answers at {target.address} ({said}). "
            f"Start the server, or check the network and {_address_setting(target)}."
        )
    return TransientError(f"The connection to {target.address} failed ({said}).")


def decode(raw: bytes | str | msgspec.Raw, shape: type[T]) -> T:
    """A reply's JSON as `shape`."""
    try:
        return msgspec.json.decode(raw, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TransientError(f"The server's reply was garbled or cut off: {error}") from None


def _describe(body: Any) -> str:
    """The words of an error's body, without any copy of the request that it quotes."""
    if isinstance(body, list):
        return "; ".join(map(_describe, body))
    if not isinstance(body, dict):
        return " ".join(re.sub(r"'input': .*", "", str(body), flags=re.DOTALL).split())
    words = [_describe(body[k]) for k in _WORDS if body.get(k)]
    facts = [f"{k}={body[k]}" for k in _FACTS if body.get(k)]
    return " ".join(words + ([f"({', '.join(facts)})"] if facts else []))


def _number(patterns: tuple[str, ...], text: str) -> int | None:
    matches = (re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
    return next((int(match[1]) for match in matches if match), None)


def _retry_after(headers: Mapping[str, str], reason: str) -> float | None:
    stated = headers.get("retry-after", "")
    in_body = re.search(r"retryDelay=([\d.]+)s", reason)
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(headers.get("retry-after-ms", "")) / 1000,
        lambda: float(stated or (in_body[1] if in_body else "")),
        lambda: email.utils.parsedate_to_datetime(stated).timestamp() - time.time(),
    )
    for read in readers:
        with suppress(ValueError):
            if math.isfinite(seconds := read()):
                return max(0.0, seconds)
    return None


def _set_key(target: Target) -> str:
    if target.client is not None:
        return "give the client another key"
    return f"set {' or '.join(target.endpoint.key_variables) or 'key_variables'} to another key"


def _address_setting(target: Target) -> str:
    if target.client is not None:
        return "the client's base_url"
    return target.endpoint.url_variable or "the endpoint's url"
