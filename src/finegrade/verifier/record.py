"""The run record: one versioned JSON form of every result, for output, reports and the service."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from finegrade.content import text_of
from finegrade.errors import InputError
from finegrade.verifier.results import Reading, Result, Selection

VERSION = 1
Record = dict[str, Any]
_EVIDENCE = ("problem", "candidates", "readings")


def header(kind: str) -> Record:
    return {"finegrade": VERSION, "kind": kind}


def to_record(result: Result, evidence: bool = True) -> Record:
    """The result as plain data. Without `evidence`, the texts and readings are left out.

    Prompts share most of their text, so a reading's `parts` are indices into the record's `texts`.
    """
    names = [f.name for f in fields(result) if f.name not in (*_EVIDENCE, "best", "usage")]
    record = header("selection" if isinstance(result, Selection) else type(result).__name__.lower())
    record |= {name: getattr(result, name) for name in names} | {"usage": result.usage.as_dict()}
    if evidence:
        texts: dict[str, int] = {}

        def stored(reading: Reading) -> Record:
            parts = [texts.setdefault(text_of([part]), len(texts)) for part in reading.parts]
            public = {name: v for name, v in vars(reading).items() if not name.startswith("_")}
            return public | {"parts": parts}

        record |= {"problem": result.problem, "candidates": result.candidates}
        record |= {"readings": list(map(stored, result.readings)), "texts": list(texts)}
    plain: Record = msgspec.to_builtins(record)
    return plain


def failure_record(error: Exception) -> Record:
    """What stands in for the result of a task that could not be judged."""
    return header("failure") | {"error": str(error), "index": None, "scores": None}


def read_records(path: Path) -> Iterator[Record]:
    """The records of a JSON Lines file."""
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _decode(line, f"{path}, line {number}")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _decode(line: bytes, where: str) -> Record:
    try:
        record = msgspec.json.decode(line, type=Record)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{where} is not a run record: {error}.") from error
    if not isinstance(record.get("finegrade"), int) or "kind" not in record:
        raise InputError(f"{where} is not a run record. Make one with --record FILE.")
    if record["finegrade"] > VERSION:
        raise InputError(f"{where} was written by a newer finegrade. Upgrade to read it.")
    return record
