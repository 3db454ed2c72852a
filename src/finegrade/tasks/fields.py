"""From a record's fields to a checked task."""

import json
import math
import os
import re
from pathlib import Path
from reprlib import repr as brief
from typing import Any

from finegrade.errors import InputError
from finegrade.media import is_media
from finegrade.tasks.records import check_value, field_name, parse_json
from finegrade.tasks.task import Candidate, Task, TaskId

MAX_PATH_CHARS = 4096

_LABEL_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "correct"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "incorrect"), 0.0),
    **dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none")),
}
# "1,000" could mean one or a thousand, so it does not match.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(?!\d{3}$)\d+)")


def task_id(fields: object, position: int) -> TaskId:
    """The record's own id if it has a usable one, else its position."""
    try:
        return _id(_named(fields).get("id"), position)
    except InputError:
        return position


def build_task(fields: object, position: int, folder: Path) -> Task:
    """The task in a record. Paths in it are relative to `folder`."""
    named = _named(fields)
    problem = named.get("problem")
    if not isinstance(problem, str) or not problem.strip():
        found = "is missing or blank" if "problem" in named else f"is not among {brief([*named])}"
        raise InputError(f"'problem' {found}; give the task as text")
    given = _list(named, "candidates")
    if not given:
        raise InputError("'candidates' is missing or empty; give a list of at least one")
    check_value([problem, *given])
    labels = tuple(map(_label, _one_each(named, "labels", len(given))))
    sources = _one_each(named, "sources", len(given))
    check_value(sources)
    return Task(
        id=_id(named.get("id"), position),
        problem=problem,
        candidates=_candidates(given, folder),
        labels=labels if any(label is not None for label in labels) else None,
        sources=tuple(map(_text, sources)) or None,
        images=tuple(_image(image, folder) for image in _images(named)),
    )


def _named(fields: object) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise InputError(f"a task is an object with a problem and candidates, not {brief(fields)}")
    # An exact name wins over one that only resembles it, as "id" over "_id".
    return {field_name(key): value for key, value in fields.items()} | fields


def _id(value: object, position: int) -> TaskId:
    if value is None or value == "":
        return position
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InputError(f"'id' must be text or a whole number, not {brief(value)}")
    check_value(value)
    return value


def _list(named: dict[str, Any], name: str) -> list[Any]:
    """A list field, which a table's cell holds as JSON text."""
    value = named.get(name)
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = parse_json(value)
        except InputError as error:
            raise InputError(f"in {name!r}, {error}") from None
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    if not isinstance(value, list):
        raise InputError(f"{name!r} must be a JSON list, not {brief(value)}")
    return value


def _one_each(named: dict[str, Any], name: str, count: int) -> list[Any]:
    values = _list(named, name)
    if values and len(values) != count:
        raise InputError(f"there are {count} candidates but {len(values)} {name}")
    return values


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _label(value: Any) -> float | None:
    word = str(value).strip().lower()
    if word in _LABEL_WORDS:
        return _LABEL_WORDS[word]
    try:
        number = float(word.replace(",", ".") if _DECIMAL_COMMA.fullmatch(word) else word)
    except ValueError:
        number = math.inf
    if math.isinf(number):
        raise InputError(f"the label {brief(value)} is not a number such as 0.5, true or false")
    return None if math.isnan(number) else number


def _candidates(given: list[Any], folder: Path) -> tuple[Candidate, ...]:
    # Text such as "plot.png" may be an answer. It is a file once any name in the task is one.
    names = {c for c in given if isinstance(c, str) and len(c) < MAX_PATH_CHARS and is_media(c)}
    files = names if any(os.path.isfile(folder / name) for name in names) else set()

    def candidate(value: object) -> Candidate:
        match value:
            case str() if value in files:
                return _file(value, folder)
            case {"path": path, **others} if not others:
                return _file(path, folder)
            case list() | dict():
                return value
        return _text(value)

    return tuple(map(candidate, given))


def _images(named: dict[str, Any]) -> list[Any]:
    value = named.get("images")
    if isinstance(value, str) and value.strip() and not value.lstrip().startswith("["):
        return [value.strip()]
    return _list(named, "images")


def _image(value: object, folder: Path) -> Path | str:
    if isinstance(value, str) and value.startswith(("http://", "https://", "data:")):
        return value
    return _file(value.get("path") if isinstance(value, dict) else value, folder)


def _file(name: object, folder: Path) -> Path:
    if not isinstance(name, str) or not os.path.isfile(folder / name):
        raise InputError(f"there is no file {name!r:.200} (paths start from {folder.absolute()})")
    return folder / name
