"""Results as CSV: a row for each candidate or checkpoint, or else for each evaluated setting."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import IO, Any

from finegrade.errors import InputError
from finegrade.report.outcome import EVALUATION, Line, Outcome
from finegrade.verifier.record import Record

_OF_TASK = ("confidence", "model", "calls", "input_tokens", "output_tokens", "dollars", "error")
_COLUMNS = ("id", "kind", *(f.name for f in fields(Line) if f.name != "text"), *_OF_TASK, "text")
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some locales take the full-width ones
_CELL_CHARS = 32_000  # Excel spills a cell of over 32,767 into new rows, whose starts are unguarded


def write_csv(records: Iterable[Record], file: IO[str], figures: bool = False) -> None:
    """Open `file` with `newline=""`. With `figures`, write evaluations' figures, not tasks."""
    # Quotes keep a text in one cell where the locale splits at semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(("setting", "figure", "value", "low", "high") if figures else _COLUMNS)
    found = False
    for number, record in enumerate(records, 1):
        outcome = Outcome.of(record, number)
        if outcome.kind != "step" and (outcome.kind == EVALUATION) == figures:
            found = True
            rows = _figure_rows(record) if figures else _task_rows(outcome)
            writer.writerows(map(_inert, row) for row in rows)
    if not found:
        raise InputError(
            "There is no evaluation among these records. `finegrade eval --record` writes one."
            if figures
            else "There are no tasks among these records. For an evaluation's figures: --figures."
        )


def _task_rows(outcome: Outcome) -> Iterator[list[Any]]:
    """Costs stand on a task's first row only, so that their columns add up."""
    for place, line in enumerate(list(outcome.lines()) or [Line(outcome.candidate)]):
        cells = vars(outcome) | vars(line) | ({} if place else vars(outcome.usage))
        yield [cells.get(column) for column in _COLUMNS]


def _figure_rows(evaluation: Record) -> Iterator[list[Any]]:
    results = [evaluation.get("verifier"), *evaluation.get("variants", ())]
    for part in filter(
        None, [evaluation.get("figures"), *evaluation.get("baselines", ()), *results]
    ):
        yield from ([part.get("name"), *cells] for cells in _figures(part))


def _figures(part: Record, path: str = "") -> Iterator[list[Any]]:
    for name, item in part.items():
        if isinstance(item, dict) and "value" in item:
            yield [path + name, *map(item.get, ("value", "low", "high"))]
        elif isinstance(item, dict):
            yield from _figures(item, f"{path}{name}.")
        elif isinstance(item, int | float):
            yield [path + name, item, None, None]


def _inert(cell: object) -> object:
    """A spreadsheet shows it, and never runs it."""
    if cell is None or isinstance(cell, int | float):
        return int(cell) if isinstance(cell, bool) else cell
    text = str(cell).replace("\0", "\ufffd")
    if len(text.encode("utf-16-le", "replace")) > 2 * _CELL_CHARS:
        text = text.encode("utf-16-le", "replace")[: 2 * _CELL_CHARS].decode("utf-16-le", "ignore")
        text += " [cut]"
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
