"""Where output goes: data to standard output, everything else to standard error."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from finegrade.errors import InputError, VerifierError
from finegrade.usage import USAGE, Usage
from finegrade.verifier.record import Record, read_records

if TYPE_CHECKING:
    from rich.console import Console

BELOW_THRESHOLD, BAD_INPUT, NOT_JUDGED = 1, 2, 3
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def exit_status(error: VerifierError) -> int:
    return BAD_INPUT if isinstance(error, InputError) else NOT_JUDGED


@functools.cache
def console(stderr: bool = False) -> "Console":
    """It reads no markup, since most of what it prints is users' text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: object) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def note(text: str) -> None:
    console(stderr=True).print(plain(text), soft_wrap=True)


def print_json(data: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(data) + b"\n")
    sys.stdout.buffer.flush()


def describe(usage: Usage) -> str:
    price = "price unknown" if usage.dollars is None else f"${usage.dollars:.4f}"
    return (
        f"{_counted(usage.calls, 'call')}, {_counted(usage.cache_hits, 'reading')} reused; "
        f"tokens: {usage.uncached_input_tokens:,} uncached, {usage.cached_input_tokens:,} cached, "
        f"{usage.output_tokens:,} output ({usage.reasoning_tokens:,} reasoning); {price}"
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def note_spent(models: Iterable[str] = ()) -> None:
    """The closing line. With nothing to tell, it would only bury the error above it."""
    if USAGE.total.calls or USAGE.total.cache_hits:
        note(f"{', '.join(sorted(models)) or 'Spent'}: {describe(USAGE.total)}")


def is_below(reward: float, threshold: float | None, name: str) -> bool:
    """Says so too, since a failed job's log is where people look for the reason."""
    below = threshold is not None and reward < threshold
    if below:
        note(f"Under the threshold of {threshold:g}: {reward:.5f}{name and f' for {name}'}")
    return below


@contextmanager
def progress_bar(
    total: int | None, unit: str = "tasks", shown: bool = True
) -> Iterator[Callable[[], None]]:
    """Gives the function that advances it. It shows only on a terminal."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    with Progress(
        *(BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn()),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not (shown and sys.stderr.isatty()),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


@contextmanager
def recording(path: Path | None) -> Iterator[Callable[[Callable[[], Record]], None]]:
    """Gives the function that saves a record, which it makes only if there is a file for it."""
    if path is None:
        yield lambda make: None
        return
    try:
        if earlier := path.is_file():
            next(read_records(path), None)
        file = path.open("ab")
    except (InputError, OSError) as error:
        raise InputError(
            f"--record writes a new file, or over an earlier record: {error}"
        ) from error

    def save(make: Callable[[], Record]) -> None:
        nonlocal earlier
        if earlier:  # only now, so that a run that fails at once loses nothing
            file.truncate(0)
            earlier = False
        file.write(msgspec.json.encode(make()) + b"\n")
        file.flush()

    with file:
        yield save
