"""Open a task file, tell its format, and stream its tasks."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from finegrade.errors import InputError
from finegrade.tasks.csv_records import csv_records
from finegrade.tasks.fields import build_task, task_id
from finegrade.tasks.json_records import json_records
from finegrade.tasks.parquet_records import is_parquet, parquet_records
from finegrade.tasks.records import Record, check_value, read_lines
from finegrade.tasks.task import BadTask, Task

STDIN = "-"
MAX_LEADING_BAD_TASKS = 1000
MAX_COUNTED_BYTES = 64 * 2**20


def read_tasks(path: str | os.PathLike[str]) -> Iterator[Task | BadTask]:
    """Yield the tasks of a JSON Lines, JSON, CSV or Parquet file. "-" is standard input.

    A task that cannot be read is yielded as a `BadTask`, so that the rest still run. A file
    with no readable task raises `InputError` when the first task is asked for.
    """
    name = "standard input" if path == STDIN else os.fspath(path)
    tasks = _tasks(path, name)
    leading: list[BadTask] = []
    for task in tasks:
        if isinstance(task, Task):
            yield from leading
            yield task
            yield from tasks
            return
        leading.append(task)
        if len(leading) == MAX_LEADING_BAD_TASKS:
            break
    if len(leading) > 1:
        raise InputError(f"{leading[0].error} (none of the first {len(leading)} tasks is readable)")
    raise leading[0].error if leading else InputError(f"{name} holds no tasks")


def count_tasks(path: str | os.PathLike[str]) -> int | None:
    """How many items `read_tasks` yields, or None for a pipe or a large or unreadable file."""
    if path == STDIN or not os.path.isfile(path) or os.path.getsize(path) > MAX_COUNTED_BYTES:
        return None
    try:
        return sum(1 for _ in read_fields(path))
    except (InputError, OSError):
        return None


def _tasks(path: str | os.PathLike[str], name: str) -> Iterator[Task | BadTask]:
    folder, unit = Path(path).parent, "row" if is_parquet(path) else "line"
    try:
        for position, (line, fields, fault) in enumerate(read_fields(path)):
            try:
                if fault:
                    raise InputError(fault)
                yield build_task(fields, position, folder)
            except InputError as error:
                located = InputError(f"{name}, {unit} {line}: {error}")
                yield BadTask(task_id(fields, position), located)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def read_fields(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Each record of the file as it stands, before any check of its fields."""
    if is_parquet(path):
        yield from parquet_records(path)
        return
    suffix = Path(path).suffix.lower()
    with _open(path) as file:
        head, line = "", 1
        while (character := file.read(1)).isspace():
            head, line = ("", line + 1) if character == "\n" else (head + character, line)
        if not character:
            return
        check_value(character)
        if suffix in (".json", ".jsonl", ".ndjson") or (
            character in "{[" and suffix not in (".csv", ".tsv")
        ):
            yield from json_records(file, character, line)
        else:
            yield from csv_records(read_lines(file, head + character), line)


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    binary = sys.stdin.buffer if path == STDIN else open(path, "rb")  # noqa: SIM115
    # A bad byte is kept as a surrogate, so that it spoils one task and not the whole file.
    file = io.TextIOWrapper(binary, encoding="utf-8-sig", errors="surrogateescape")
    try:
        yield file
    finally:
        if path != STDIN:
            file.close()
        elif not file.closed:
            file.detach()
