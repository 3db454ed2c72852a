"""From anything that `criteria=` accepts to a rubric."""

import os
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from finegrade.errors import InputError
from finegrade.rubrics.markdown import parse_markdown
from finegrade.rubrics.rubric import Criterion, Rubric

BUILTIN_RUBRICS = (
    "general",
    "code",
    "math",
    "terminal_bench",
    "swe_bench",
    "medagentbench",
    "robotics",
    "progress",
)
MAX_FILE_BYTES = 2**20

CriteriaLike: TypeAlias = (
    str
    | os.PathLike[str]
    | Rubric
    | Criterion
    | Mapping[str, Any]
    | Sequence[str | Criterion | Mapping[str, Any]]
    | None
)

_FIELDS = ("id", "name", "description", "weight")
_FILE_NAME = re.compile(r".*\.(md|markdown)|\S+\.(txt|json|ya?ml|toml)|[.~]*/\S+", re.IGNORECASE)


def load_rubric(criteria: CriteriaLike = None, *, files: bool = True) -> Rubric:
    """The rubric for a sentence, a list, a dict, a built-in name or a Markdown file.

    None gives the general default. With `files=False` no path is opened or even looked up,
    which makes it safe for criteria that come from other people.
    """
    match criteria:
        case None:
            return _builtin("general")
        case Rubric():
            return criteria
        case Criterion():
            return Rubric((criteria,))
        case os.PathLike():
            return _from_file(os.fspath(criteria), files)
        # A repeatable command-line option gives a list even for one value.
        case str(text) | [str(text)]:
            return _from_text(text.strip(), files)
        case Mapping() if "description" in criteria and criteria.keys() <= set(_FIELDS):
            return Rubric((_from_item(criteria),))
        case Mapping():
            return Rubric(tuple(_from_entry(*entry) for entry in criteria.items()))
        case [*items]:
            return Rubric(tuple(map(_from_item, items)))
    raise InputError(
        "criteria must be a sentence, a list, a dict, a built-in rubric's name or a Markdown "
        f"file, not {type(criteria).__name__}."
    )


def _from_text(text: str, files: bool) -> Rubric:
    name = text.lower().replace("-", "_")
    if name in BUILTIN_RUBRICS:
        return _builtin(name)
    if _FILE_NAME.fullmatch(text):
        return _from_file(text, files)
    if re.fullmatch(r"[\w./]+", name, re.ASCII):
        close = get_close_matches(name, BUILTIN_RUBRICS, n=1, cutoff=0.75)
        if close or "_" in text:
            guess = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(
                f"There is no built-in rubric {text!r}.{guess} The built-in rubrics are "
                f"{', '.join(BUILTIN_RUBRICS)}. For a criterion of your own, write a sentence."
            )
        if files and "/" in text and os.path.isfile(text):
            return _from_file(text, files)
    return Rubric((Criterion(text, text),))


@cache
def _builtin(name: str) -> Rubric:
    return parse_markdown((Path(__file__).parent / "builtin" / f"{name}.md").read_text("utf-8"))


def _from_file(path: str, allowed: bool) -> Rubric:
    if not allowed:
        raise InputError(f"{path!r} names a file, and none is read here. Send the criteria in it.")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"A criteria file can hold at most {MAX_FILE_BYTES:,} bytes.")
        return parse_markdown(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the criteria file {path!r}: {error.strerror}. "
            "If this is a sentence and not a path, end it with a full stop."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _from_entry(name: str, value: Any) -> Criterion:
    if isinstance(value, Mapping):
        return _from_item({**value, "name": name})
    return Criterion(name, value)


def _from_item(item: object) -> Criterion:
    match item:
        case Criterion():
            return item
        case str() if _FILE_NAME.fullmatch(item):
            raise InputError(
                f"{item!r} names a file, which cannot be mixed with other criteria. Give it "
                "alone, or end it with a full stop if it is a sentence."
            )
        case str():
            return Criterion(item.strip(), item.strip())
        case Mapping():
            if unknown := [key for key in item if key not in _FIELDS]:
                raise InputError(
                    f"A criterion has no field {unknown[0]!r}. Use {', '.join(_FIELDS)}."
                )
            description = item.get("description", "")
            name = item.get("name") or item.get("id") or description
            return Criterion(str(name), description, item.get("weight", 1.0))
    raise InputError(
        f"A criterion must be a sentence, a Criterion or a dict, not {type(item).__name__}."
    )
