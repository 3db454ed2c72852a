"""The list of commands, and the exit status for each kind of error."""

import io
import logging
import sys
from typing import Annotated

import typer

from finegrade.cli import best_of, doctor, evaluate, fit_stop, judging, report, serve, track
from finegrade.cli.output import BAD_INPUT, exit_status, note
from finegrade.errors import VerifierError

app = typer.Typer(
    help="Judge LLM answers and agent runs by the probabilities of a verifier's score tokens.\n\n"
    "Exit status: 0 success, 1 a score under --threshold, 2 bad usage or input, "
    "3 the verifier could not judge.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,  # plain help is several times quicker to show
    pretty_exceptions_enable=False,
)
app.command()(judging.score)
app.command()(judging.compare)
app.command()(judging.select)
app.command()(track.track)
app.command()(fit_stop.fit_stop)
app.command("eval")(evaluate.evaluate)
app.command()(report.report)
app.command()(doctor.doctor)
app.command()(best_of.best_of)
app.command()(serve.serve)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"{record.levelname.capitalize()}: {record.getMessage()}")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"finegrade {version('finegrade')}")
        raise typer.Exit


@app.callback()
def _prepare(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    from dotenv import load_dotenv

    load_dotenv(".env")


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    logging.getLogger("finegrade").addHandler(_Notes())
    try:
        app(prog_name="finegrade")
    except VerifierError as error:
        note(f"Error: {error}")
        sys.exit(exit_status(error))
    except OSError as error:  # such as a full disk; Python's own status, 1, would mean a low score
        note(f"Error: {error}")
        sys.exit(BAD_INPUT)
