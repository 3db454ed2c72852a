"""Records from a table, in the wide, list or long layout of docs/task-files.md."""

import csv
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Any

from finegrade.errors import InputError
from finegrade.tasks.records import (
    MAX_TASK_CHARS,
    TOO_LARGE,
    Record,
    check_value,
    field_name,
)

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50

_PER_CANDIDATE = ("candidate", "label", "source")
_NUMBERED = re.compile(r"(candidate|label|source)(\d{1,9}|[a-rt-z])")
_COLUMN = re.compile(r"id|problem|images?|(candidate|label|source)(\d{1,9}|[a-z])?")


def csv_records(lines: Iterator[str], first_line: int) -> Iterator[Record]:
    """The records in a table whose first line has the number `first_line`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TASK_CHARS))
    lines = map(_within_limit, lines)
    offset, names, dialect = _find_header(lines)
    known = [name for name in names if _COLUMN.fullmatch(name)]
    if len(set(known)) < len(known):
        raise InputError(f"the header has the column {max(known, key=known.count)!r} twice")
    rows = _rows(csv.reader(lines, strict=True, **dialect), names, first_line + offset + 1)
    if "candidate" in names:
        return map(_from_long, _grouped(rows))
    return map(_from_wide, rows)


def _within_limit(line: str) -> str:
    if len(line) > MAX_TASK_CHARS:
        raise InputError(TOO_LARGE)
    return line


def _find_header(lines: Iterator[str]) -> tuple[int, list[str], dict[str, Any]]:
    """The first line that names the columns, under whichever separator makes it do so."""
    first = ""
    for offset, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
        first = first or line
        for separator in SEPARATORS:
            names = [field_name(cell) for cell in next(csv.reader([line], delimiter=separator))]
            if "problem" in names and any(
                name.startswith("candidate") and _COLUMN.fullmatch(name) for name in names
            ):
                # Leading spaces may be a candidate's indentation, unless the header has them too.
                padded = f"{separator} " in line
                return offset, names, {"delimiter": separator, "skipinitialspace": padded}
    check_value(first)
    raise InputError(
        "this is not JSON, and no header has a 'problem' column beside 'candidates', 'candidate' "
        f"or 'candidate_1'. The file starts with {first[:80].rstrip()!r}"
    )


def _rows(reader: Any, names: list[str], first_line: int) -> Iterator[Record]:
    """Each row's cells by column name, without blank rows and repeats of the header."""
    problem = names.index("problem")
    while True:
        line = first_line + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Record(line, fault=f"invalid CSV ({error}); check the row's quotation marks")
            continue
        except InputError as error:
            yield Record(line, fault=str(error))
            continue
        cells += [""] * (len(names) - len(cells))
        is_header = field_name(cells[problem][:50]) == "problem" and (
            [field_name(cell) for cell in cells] == names
        )
        if is_header or not any(map(str.strip, cells)):
            continue
        row = {n: cell for n, cell in zip(names, cells, strict=False) if _COLUMN.fullmatch(n)}
        row["id"] = row.get("id", "").strip()
        fault = ""
        if any(map(str.strip, cells[len(names) :])):
            fault = (
                f"the row has {len(cells)} cells and the header {len(names)}; "
                "put text that holds the separator in quotation marks"
            )
        yield Record(line, row, fault)


def _from_wide(record: Record) -> Record:
    if record.fault:
        return record
    row = record.fields
    slots = sorted(
        (m[2] for name in row if (m := _NUMBERED.fullmatch(name)) and m[1] == "candidate"),
        key=lambda slot: slot.zfill(9),
    )
    # Tasks with fewer candidates leave their last cells blank. Other blanks keep their place.
    while slots and not (row[f"candidate{slots[-1]}"] + row.get(f"label{slots[-1]}", "")).strip():
        slots.pop()
    fields = _shared_fields(row)
    for name in _PER_CANDIDATE:
        if any(name + slot in row for slot in slots):
            fields[f"{name}s"] = [row.get(name + slot, "") for slot in slots]
        else:
            fields[f"{name}s"] = row.get(f"{name}s")
    return Record(record.line, fields)


def _grouped(rows: Iterable[Record]) -> Iterator[list[Record]]:
    """The rows of each task, however far apart, in order of first appearance."""
    # A database with no name spills to a temporary file, so memory stays flat.
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE rows (task, line, record)")
        spool.executemany("INSERT INTO rows VALUES (?, ?, ?)", _keyed(rows))
        ordered = spool.execute(
            "SELECT min(line) OVER (PARTITION BY task) AS first, record FROM rows "
            "ORDER BY first, line"
        )
        for _, group in groupby(ordered, key=lambda row: row[0]):
            yield [Record(*json.loads(record)) for _, record in group]


def _keyed(rows: Iterable[Record]) -> Iterator[tuple[str, int, str]]:
    task, problem = "", ""
    for record in rows:
        row = record.fields or {"id": "", "problem": ""}
        # Merged cells leave the id, the problem or both blank below a task's first row.
        if row["id"]:
            task, problem = json.dumps(["id", row["id"]]), row["problem"]
        elif row["problem"].strip() and row["problem"] != problem:
            task, problem = json.dumps(["problem", row["problem"]]), row["problem"]
        yield task, record.line, json.dumps(record)


def _from_long(records: list[Record]) -> Record:
    fields = _shared_fields(records[0].fields or {})
    for line, row, fault in records:
        if not fault and row["problem"].strip() not in ("", fields["problem"].strip()):
            fault = f"the id is that of line {records[0].line}, but the problem differs"
        if fault:
            return Record(line, fields, fault)
    for name in _PER_CANDIDATE:
        if name in records[0].fields:
            fields[f"{name}s"] = [record.fields[name] for record in records]
    return Record(records[0].line, fields)


def _shared_fields(row: dict[str, str]) -> dict[str, Any]:
    return {
        "id": row.get("id"),
        "problem": row.get("problem"),
        "images": row.get("images") or row.get("image"),
    }
