"""The bracketed lines that give a rendered run its structure, and how to recognise them."""

import re

ANCHOR_CHARS = 40

STEP = re.compile(r"\[step (\d{1,9})\]$")
HEADING = re.compile(r"\[(system|user|thinking|agent|call|result|error|patch)(?: [^\]\n]*)?\]$")
REPEAT = re.compile(r"\[(\d{1,9}) lines? as in step (\d{1,9}), from: (.*)\]$")
_OTHER = r"\[(?:… \d+ characters cut …|previous line \d+ more times|\d+ lines? cut, .*)\]$"
_ANY = re.compile(rf"\\*(?:{STEP.pattern}|{HEADING.pattern}|{REPEAT.pattern}|{_OTHER})")


def escape(line: str) -> str:
    """Disarm a line that looks like a marker, so that an agent cannot forge a tool's result."""
    return "\\" + line if "[" in line and _ANY.match(line.strip()) else line


def step(number: int) -> str:
    return f"[step {number}]"


def heading(kind: str, name: str) -> str:
    return "[" + " ".join([kind, *name.replace("]", " ").split()]) + "]"


def anchor(line: str) -> str:
    """The words by which a repeat names its first line."""
    return line.strip()[:ANCHOR_CHARS]


def repeat(count: int, number: int, first_line: str) -> str:
    return f"[{count} line{'s' * (count > 1)} as in step {number}, from: {anchor(first_line)}]"


def broken(repeat_line: str) -> str:
    """A repeat, reworded for when the lines that it points to are no longer all there."""
    return repeat_line.replace(" as in ", " cut, same as ", 1)


def run(count: int) -> str:
    return f"[previous line {count} more times]"


def cut(characters: int) -> str:
    return f"[… {characters} characters cut …]"
