"""The command `report`."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Annotated

from typer import Argument, Option

from finegrade.cli import output
from finegrade.errors import InputError
from finegrade.verifier.record import Record, header, read_records

Paths = Annotated[list[Path], Argument(help="Files from --record or --json.", show_default=False)]
Page = Annotated[
    Path | None,
    Option("--out", "-o", help="The page to write. By default, the first file's name with .html."),
]
Csv = Annotated[Path | None, Option(help="Write CSV instead: a row for each candidate or step.")]
Figures = Annotated[Path | None, Option(help="Write CSV instead: an evaluation's figures.")]
Json = Annotated[bool, Option("--json", help="Print the names of the files as JSON.")]
Writer = Callable[[Iterator[Record], IO[str]], object]


def report(
    paths: Paths, out: Page = None, csv: Csv = None, figures: Figures = None, json: Json = False
) -> None:
    """Turn run records into one self-contained HTML page, or into CSV."""
    from finegrade.report import render, write_csv

    if not (out or csv or figures):
        out = paths[0].parent / f"{paths[0].stem}.html"
    # Without a byte order mark, Excel reads UTF-8 as the system's code page.
    wanted: dict[str, tuple[Path | None, str, Writer]] = {
        "html": (out, "utf-8", lambda records, file: file.write(render(records))),
        "csv": (csv, "utf-8-sig", write_csv),
        "figures": (figures, "utf-8-sig", partial(write_csv, figures=True)),
    }
    written = {}
    for name, (target, encoding, write) in wanted.items():
        if target:
            _save(target, encoding, partial(write, _records(paths)))
            written[name] = str(target)
            output.note(f"Wrote {target}")
    if json:
        output.print_json(header("report") | written)


def _records(paths: list[Path]) -> Iterator[Record]:
    records = chain.from_iterable(map(read_records, paths))
    if (first := next(records, None)) is None:
        raise InputError(f"{paths[0]} holds no records. Make some with --record FILE.")
    return chain([first], records)


def _save(target: Path, encoding: str, write: Callable[[IO[str]], object]) -> None:
    """The target is touched only once all is made, and only if it begins as ours do."""
    try:
        with (
            tempfile.TemporaryFile() as draft,
            io.TextIOWrapper(draft, encoding, newline="") as text,
        ):
            write(text)
            text.flush()
            draft.seek(0)
            start = draft.readline()
            if target.is_file():
                with target.open("rb") as earlier:
                    if earlier.read(len(start)) not in (start, b""):
                        raise InputError(f"{target} is not an earlier export. Name another file.")
            with target.open("wb") as file:
                file.write(start)
                shutil.copyfileobj(draft, file)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}.") from error
