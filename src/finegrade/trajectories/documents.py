"""Read a log file into JSON values, or into text where it is not JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from finegrade.errors import InputError
from finegrade.trajectories import limits

_LOG_KEY = re.compile(
    r'(?://[^\n]*\n)*\s*(?:\[\s*)?\{\s*(?=").*?"(?:role|schema_version|trajectory|model_patch|payload|sessionId|reward|eval|'
    r'messages|instance_id|trial_name|resolved|history|kind)"\s*:',
    re.DOTALL,
)


class UnknownFormatError(InputError):
    """The input is in none of the formats of agent runs that finegrade reads."""


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a malformed log raises into an `InputError` that names it."""
    try:
        yield
    except RecursionError as error:
        raise InputError(f"Cannot read {name}: {limits.too_deep()}") from error
    except InputError as error:
        if str(error).startswith("Cannot read "):
            raise
        raise type(error)(f"Cannot read {name}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot read {name}: a field is missing or wrong ({cause})") from error


def read_bytes(path: Path) -> bytes:
    limits.check_size(path.stat().st_size)
    chunks, size = [], 0
    with path.open("rb") as file:
        # A pipe does not know its size.
        while chunk := file.read(2**20):
            chunks.append(chunk)
            size += len(chunk)
            limits.check_size(size)
    return b"".join(chunks)


def read_beside(path: Path) -> Any:
    """The document in a file that may accompany a log, or None if there is no such file."""
    with reading(path):
        return decode(read_bytes(path)) if path.is_file() else None


def decode(raw: bytes) -> Any:
    """A JSON value, a list of the values of JSON Lines, or else the text itself."""
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if not text.lstrip().startswith(("{", "[", "//")):
        return text
    try:
        data = _json(text)
    except json.JSONDecodeError as error:
        # Passed on as text, a broken log would show its reward to the verifier.
        if _LOG_KEY.match(text):
            raise InputError(
                f"its JSON is damaged or unfinished at line {error.lineno} ({error.msg}). "
                "Repair it, or wait until it has been written"
            ) from error
        return text
    limits.check_depth(data)
    return data


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    lines = text.rstrip().split("\n")
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            still_being_written = records and number == len(lines) and not text.endswith("\n")
            if not still_being_written:
                error.lineno = number
                raise
    return records


def records_with(data: Any, *keys: str) -> bool:
    """Whether `data` is a list of objects, of which at least one has all of `keys`."""
    return (
        isinstance(data, list)
        and all(isinstance(record, dict) for record in data)
        and any(has(record, *keys) for record in data)
    )


def has(data: Any, *keys: str) -> bool:
    """Whether `data` is an object with all of `keys`."""
    return isinstance(data, dict) and all(key in data for key in keys)
