"""What arguments stand for: text, a file, or standard input."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from finegrade.errors import InputError
from finegrade.trajectories import Trajectory
from finegrade.trajectories.parsing import run_or_text
from finegrade.verifier.candidates import MAX_CHARS, read_text

STDIN = "-"
Problem = Annotated[
    str | None,
    Option("--problem", "-p", help="The task: text, a file, or - . An agent's run holds its own."),
]
AsText = Annotated[bool, Option("--text", help="Take arguments as text, never as file names.")]
_FILE_NAME = re.compile(r"[\w~./\\:-]+\.[A-Za-z][A-Za-z0-9]{0,4}")


def argument(given: str, as_text: bool = False) -> str | Path:
    """A file if there is one by that name. A mistyped name must not be judged as an answer."""
    if as_text:
        return given
    if given == STDIN:
        return _standard_input()
    if os.path.exists(given):
        return Path(given)
    if _FILE_NAME.fullmatch(given):
        raise InputError(f"There is no file {given}. If that is the text itself, add --text.")
    return given


def candidate(given: str, as_text: bool = False) -> str | Path | Trajectory:
    """As `argument`, but a log on standard input is read as it would be from a file."""
    if given == STDIN and not as_text:
        return run_or_text(_standard_input(), "standard input")
    return argument(given, as_text)


def problem_text(given: str | None, as_text: bool = False) -> str:
    """The task's text, or "" when the runs are to supply it."""
    problem = argument(given or "", as_text)
    return read_text(problem) if isinstance(problem, Path) else problem


def _standard_input() -> str:
    try:
        text = sys.stdin.buffer.read(MAX_CHARS + 1).decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"Standard input is not UTF-8 text: {error}") from error
    if not text.strip():
        raise InputError("Standard input is empty.")
    return text
