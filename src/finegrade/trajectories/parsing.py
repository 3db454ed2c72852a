"""Tell a log's format from its content, and hand it to that format's reader."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from finegrade.errors import InputError
from finegrade.trajectories.documents import UnknownFormatError, decode, reading
from finegrade.trajectories.formats import (
    atif,
    chat,
    claude_code,
    codex,
    gemini,
    inspect_logs,
    medagentbench,
    mini_swe_agent,
    openhands,
    swe_agent,
    swebench,
)
from finegrade.trajectories.messages import plain
from finegrade.trajectories.model import Trajectory

FORMATS = (
    inspect_logs,
    atif,
    swe_agent,
    claude_code,
    codex,
    openhands,
    medagentbench,
    mini_swe_agent,
    gemini,
    chat,
    swebench,
)
"""Tried in order: a format that holds a message list comes before plain message lists."""
KNOWN = (
    "ATIF (bare or wrapped with its reward), Harbor trials and jobs, OpenAI, Anthropic and "
    "Gemini messages, tau-bench, Claude Code, Codex, mini-swe-agent, SWE-agent, OpenHands, "
    "Inspect, SWE-bench predictions and patches, MedAgentBench"
)
_VERDICT = re.compile(r'"(rewards?|resolved|label)"\s*:\s*(?:-?\d|true|false|[{[])')
_RUN_KEY = re.compile(r'"(?:steps|role|messages|trajectory|history|trial_name|instance_id)"\s*:')


def parse_trajectory(data: object) -> Trajectory:
    """The run in a message list or a decoded log. No file or URL that it names is opened."""
    with reading("the run"):
        data = [plain(item) for item in data] if isinstance(data, list | tuple) else plain(data)
        if isinstance(data, dict) and isinstance(data.get("messages"), list):
            data = {**data, "messages": [plain(message) for message in data["messages"]]}
        return only(parse(data, None))


def run_or_text(text: str, name: object) -> Trajectory | str:
    """The run in a file's text, or else the text itself, unless that would show a run's outcome."""
    with reading(name):
        data = decode(text.encode(errors="replace"))
        try:
            return only(parse(data, None))
        except UnknownFormatError as error:
            verdict = None if isinstance(data, str) else _VERDICT.search(text)
            # An answer may well have a field called `label` or `resolved`, but hardly a reward.
            if verdict and (verdict[1].startswith("reward") or _RUN_KEY.search(text)):
                raise UnknownFormatError(
                    f"as text, it would show its `{verdict[1]}` to the verifier, and {error}"
                ) from error
    return text


def parse(data: Any, path: Path | None) -> Iterator[Trajectory]:
    """The runs in a decoded log, or in a list of them."""
    # JSON Lines with one line decodes to that line's object.
    for whole in (data, [data]):
        if form := _format_of(whole):
            yield from form.read(whole, path)
            return
    if not (isinstance(data, list) and any(map(_format_of, data))):
        raise unknown_format()
    yield from _each(data, path)


def only(runs: Iterable[Trajectory]) -> Trajectory:
    found = list(islice(runs, 2))
    if not found:
        raise InputError("it holds no run")
    if len(found) > 1:
        raise InputError(
            "it holds several runs. Name one run's file or folder, "
            "or read them all with finegrade.trajectories.load_trajectories"
        )
    return found[0]


def unknown_format() -> UnknownFormatError:
    return UnknownFormatError(f"it is not an agent run in a known format. Known formats: {KNOWN}")


def _format_of(data: Any) -> Any:
    return next((form for form in FORMATS if form.matches(data)), None)


def _each(records: list[Any], path: Path | None) -> Iterator[Trajectory]:
    for number, record in enumerate(records, 1):
        form = _format_of(record)
        if form is None:
            raise InputError(f"record {number} is not a run, though others are. Fix or remove it")
        yield from form.read(record, path)
