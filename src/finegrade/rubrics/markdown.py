"""Rubrics written as Markdown. docs/criteria.md gives the layout."""

import re
from collections.abc import Iterator

from finegrade.errors import InputError
from finegrade.rubrics.rubric import Criterion, Rubric

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,3})\s+(\S.*)")
_ATTRIBUTES = re.compile(r"(?:\{ ?((?:#|weight\b)[^{}]*)\}|\((weight\b[^()]*)\))\Z", re.IGNORECASE)
_ATTRIBUTE_LIST = re.compile(r"(?:#[\w-]+)?[\s,]*(?:weight[\s=:]+(\S+))?\s*", re.IGNORECASE)


def parse_markdown(text: str) -> Rubric:
    """The rubric in a Markdown document."""
    notes, criteria, section = [], [], ""
    for level, title, body in _blocks(_COMMENT.sub("", text)):
        if level <= 2:
            section = title.lower().replace("-", " ") if level == 2 else ""
        if "ground truth" in section:
            notes.append(body if level == 2 else f"{title}\n{body}")
        elif "criteri" in section and level == 3:
            criteria.append(_criterion(title, body))
    if not criteria:
        raise InputError(
            "There are no criteria. Under a '## Criteria' heading, give each a "
            "'### Name' heading followed by its description."
        )
    return Rubric(tuple(criteria), "\n\n".join(notes).strip())


def _blocks(text: str) -> Iterator[tuple[int, str, str]]:
    """Each heading's level and title with the text under it. Fenced code holds no headings."""
    level, title, fence = 0, "", ""
    body: list[str] = []
    for line in text.splitlines():
        if marker := _FENCE.match(line):
            fence = "" if fence and marker[1].startswith(fence) else fence or marker[1]
        elif not fence and (heading := _HEADING.match(line)):
            yield level, title, "\n".join(body).strip()
            level, title, body = len(heading[1]), " ".join(heading[2].split()), []
            continue
        body.append(line.rstrip())
    yield level, title, "\n".join(body).strip()


def _criterion(heading: str, description: str) -> Criterion:
    braces = _ATTRIBUTES.search(heading)
    if not braces:
        return Criterion(heading, description)
    name = heading[: braces.start()].strip()
    advice = f"Cannot read the heading {heading!r}. Write it as '### {name} {{weight=2}}'."
    attributes = _ATTRIBUTE_LIST.fullmatch(braces[1] or braces[2])
    if not attributes:
        raise InputError(advice)
    try:
        weight = float(attributes[1] or 1)
    except ValueError:
        raise InputError(advice) from None
    return Criterion(name, description, weight)
