"""JSON in and out, and the one form that every error takes."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from starlette.responses import Response

from finegrade.server.settings import SHORTEST_KEY

Json = dict[str, Any]

# Anthropic's names, by which its clients decide whether to retry. OpenAI's go by the status.
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def decode(raw: bytes) -> Any:
    try:
        return msgspec.json.decode(raw)
    except msgspec.DecodeError:
        return json.loads(raw)  # slower, but it takes the halves of surrogate pairs that logs hold


def encode(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def json_response(
    data: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(data), status, headers, "application/json")


def error_body(status: int, message: str) -> Json:
    """An error that the openai and the anthropic SDK both read."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(error_body(status, message), status, headers)


def redacted(raw: bytes, keys: Iterable[str]) -> bytes:
    """JSON without these keys. A short one is a placeholder, and may well be a common word."""
    for key in keys:
        if len(key) >= SHORTEST_KEY:
            raw = raw.replace(encode(key)[1:-1], b"[key]")
    return raw
