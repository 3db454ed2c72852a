"""The options that every command shares, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from finegrade.errors import InputError
from finegrade.usage import Price

Command = Callable[..., None]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate the cost, and send no prompt.")]
Every = Annotated[int, Option(min=1, help="Score only every so many steps, and the last.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines on standard output.")]
OnRay = Annotated[
    bool, Option("--ray", help="Judge on the Ray cluster at RAY_ADDRESS, or on a local one.")
]
RecordPath = Annotated[
    Path | None, Option("--record", help="Save the run, with every reading, to this file.")
]


def _option(name: str, kind: Any, *flags: str, help: str, **settings: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, Option(*flags, help=help, show_default=False, **settings)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


# fmt: off
JUDGING = (
    _option("model", list[str], "--model", "-m", help="provider:model. Repeat it for a panel."),
    _option("criteria", list[str], "--criteria", "-c",
            help="A sentence, a built-in rubric or a Markdown file. Repeat it for more sentences."),
    _option("ground_truth_note", str, "--note", help="A note that the verifier always sees."),
    _option("images", list[str], "--image", help="An image or video that belongs to the task."),
    _option("scale", str, help="A-T, a number of letters, 0-9, 1-5, yes/no, or good=1,bad=0."),
    _option("reasoning", bool, "--reasoning/--no-reasoning", help="Analyse before scoring."),
    _option("n_evaluations", int, "--n-evaluations", "-k", help="Repeats of each reading."),
    _option("effort", float, help="Scales the number of calls; 1 is the default."),
    _option("readout", str, help="expected, or a discrete judge: discrete or winner."),
    _option("scorer", str, help="A second model, which scores from the first one's analysis."),
    _option("samples", int, help="Samples for each reading of a model with no logprobs."),
    _option("strict", bool, "--strict", help="Refuse anything but true probabilities."),
    _option("seed", int, help="Another seed makes other random choices and samples."),
    _option("budget", str, help="For the whole command: '30 calls', '200k tokens' or '0.5 usd'."),
    _option("price", str, help="Dollars per million tokens: input,output[,cached[,cache write]]."),
    _option("cache", Path, help="The cache file. By default, one in your user cache folder."),
    _option("no_cache", bool, "--no-cache", help="Neither read nor write the cache."),
    _option("max_workers", int, help="The most requests in flight."),
    _option("timeout", float, help="Seconds that one request may take."),
)
CALIBRATION = _option("calibration", Path, help="Give chances of being right, by this fitted file.")
CHOOSING = (
    _option("strategy", str, help="adaptive, pivot, round-robin or pointwise."),
    _option("pivots", int, help="Run the pivot tournament with this many pivots."),
    _option("top", int, help="Score pointwise, then compare this many of the best in pairs."),
    _option("auditor", str, help="A second model, to check the pick and report the gap."),
    _option("full_ranking", bool, "--full-ranking", help="Aim to order all, not only to pick one."),
)
# fmt: on


def with_options(*shared: inspect.Parameter) -> Callable[[Command], Command]:
    """Add `shared` to a command, which gets them in `options` as keywords for a Verifier."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            options = _keywords({option.name: given.pop(option.name) for option in shared})
            command(options=options, **given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        parameters = [*own, *shared]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in given.items() if value not in (None, [])}
    options["cache"] = not options.pop("no_cache", False) and options.get("cache", True)
    if "price" in options:
        try:
            options["price"] = Price(*map(float, options["price"].split(",")))
        except (TypeError, ValueError) as error:
            raise InputError("--price takes two to four numbers, such as 0.3,1.2,0.03.") from error
    return options
