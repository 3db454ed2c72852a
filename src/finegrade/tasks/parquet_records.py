"""The rows of a Parquet file, a few at a time."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from finegrade.errors import InputError, needs_extra
from finegrade.tasks.records import MAX_TASK_CHARS, TOO_LARGE, Record

_BATCH_ROWS = 64
_BUFFER_BYTES = 2**20  # without a buffer, pyarrow holds a whole row group


def is_parquet(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".parquet", ".pq")


def parquet_records(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Each row as the JSON object that it stands for, numbered from 1."""
    with needs_extra("parquet", "A Parquet file"):
        from pyarrow import ArrowException
        from pyarrow.parquet import ParquetFile
    # Given a name and not a file, pyarrow would also take it for a URL.
    with open(path, "rb") as file:
        try:
            table = ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            batches = table.iter_batches(_BATCH_ROWS, use_threads=False)
            for number, row in enumerate((row for b in batches for row in b.to_pylist()), 1):
                text = json.dumps(row, ensure_ascii=False, default=_as_text)
                fits = len(text) <= MAX_TASK_CHARS
                yield Record(number, json.loads(text)) if fits else Record(number, fault=TOO_LARGE)
        except (ArrowException, OSError, ValueError) as error:
            raise InputError(f"it cannot be read as Parquet: {error}") from error


def _as_text(value: object) -> str:
    """Some writers store text as bytes. Dates and decimals have no JSON type."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
