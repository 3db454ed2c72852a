"""The report page. Python embeds the records as data; scripts in `assets` draw them on demand."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from string import Template

import msgspec

from finegrade.errors import InputError
from finegrade.report.outcome import EVALUATION, Outcome
from finegrade.usage import Usage
from finegrade.verifier.record import Record

MAX_BYTES = 500 * 10**6
_SCRIPTS = ("dom", "charts", "readings", "task", "evaluation", "app")
_GLIMPSE = 300  # characters of a problem that the list shows and searches


def render(records: Iterable[Record]) -> str:
    """One self-contained HTML page for run records of any kinds, with or without evidence."""
    blocks: list[str] = []
    tasks: list[Record] = []
    evaluations: list[int] = []
    settings: dict[str, None] = {}
    spent, size = Usage(), 0
    for place, record in enumerate(records):
        outcome = Outcome.of(record, place + 1)
        blocks.append(_block(f"record-{place}", _compact(record, outcome)))
        if (size := size + len(blocks[-1])) > MAX_BYTES:
            raise InputError(
                f"The page would exceed {MAX_BYTES // 10**6} MB. Report on the first {place:,} "
                "records, or on the output of --json, which holds no texts; or use --csv."
            )
        if outcome.model:
            settings[f"{outcome.model} on {', '.join(outcome.criteria)}"] = None
        if outcome.kind == EVALUATION:
            evaluations.append(place)
        elif outcome.kind != "step":  # a live run's steps are all in its last record
            tasks.append(_row(place, outcome))
            spent += outcome.usage
    index = {"tasks": tasks, "evaluations": evaluations, "settings": [*settings], "usage": spent}
    style = _asset("style.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data="\n".join([_block("index", index), *blocks]),
    )


def _row(place: int, outcome: Outcome) -> Record:
    name = "/".join(str(part) for part in (outcome.id, outcome.candidate) if part not in (None, ""))
    row = {
        "place": place,
        "name": name or outcome.source or f"{outcome.kind} {place + 1}",
        "glimpse": (outcome.error or outcome.problem or "")[:_GLIMPSE],
        "status": outcome.status,
        "reward": outcome.reward,
        "warned": bool(outcome.warnings),
    }
    if outcome.steps:
        row["curve"] = {"steps": outcome.steps, "scores": outcome.scores, "label": outcome.label}
    return row


def _compact(record: Record, outcome: Outcome) -> Record:
    """Probabilities become short pairs, since JavaScript would sort an object's digit labels."""
    if not outcome.readings:
        return record
    readings = []
    for stored, read in zip(record["readings"], outcome.readings, strict=True):
        distributions = [
            vars(one) | {"probabilities": [(k, f"{p:.3g}") for k, p in one.probabilities.items()]}
            for one in read.distributions
        ]
        readings.append(stored | {"distributions": distributions, "usage": None})
    return record | {"readings": readings}


def _block(id: str, data: object) -> str:
    """JSON without a `<` can neither end its element nor open a comment in it."""
    text = msgspec.json.encode(data).decode().replace("<", r"\u003c")
    return f'<script type="application/json" id="{id}">{text}</script>'


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
