"""The command `best-of`."""

from typing import Annotated, Any

from typer import Argument, Option

from finegrade.cli import output, tables
from finegrade.cli.inputs import AsText, problem_text
from finegrade.cli.options import CALIBRATION, CHOOSING, JUDGING, Json, RecordPath, with_options
from finegrade.errors import UnchosenError
from finegrade.verifier import Verifier
from finegrade.verifier.record import failure_record, to_record


@with_options(*JUDGING, CALIBRATION, *CHOOSING)
def best_of(
    options: dict[str, Any],
    problem: Annotated[str, Argument(help="The task: text, a file, or - for standard input.")],
    generator: Annotated[
        list[str] | None,
        Option("--generator", "-g", help="provider:model that answers. Repeat it to take turns."),
    ] = None,
    n: Annotated[int, Option("-n", "--n", help="How many answers to sample.")] = 5,
    good_enough: Annotated[
        float | None, Option(help="Sample in rounds, and stop at this reward.")
    ] = None,
    round_size: Annotated[int | None, Option(help="Samples in a round. By default, one.")] = None,
    max_tokens: Annotated[int, Option(help="The longest answer.")] = 4096,
    temperature: Annotated[float, Option(help="The generators' temperature.")] = 1.0,
    text: AsText = False,
    json: Json = False,
    record: RecordPath = None,
) -> None:
    """Sample several answers, and print the best."""
    verifier, task = Verifier(**options, progress=True), problem_text(problem, text)
    with output.recording(record) as save:
        try:
            result = verifier.best_of(
                task,
                generator or None,
                n,
                good_enough=good_enough,
                round_size=round_size,
                max_tokens=max_tokens,
                temperature=temperature,
            )
        except UnchosenError as error:
            failure = failure_record(error) | {"candidates": error.candidates}
            save(lambda: failure)
            if json:
                output.print_json(failure)
            else:
                for index, candidate in enumerate(error.candidates):
                    output.note(f"Sample {index}, not judged:\n{candidate}\n")
            raise
        save(lambda: to_record(result))
    if json:
        answers = {"best": result.best, "candidates": result.candidates}
        output.print_json(to_record(result, evidence=False) | answers)
    else:
        print(output.plain(result.best) if output.console().is_terminal else result.best)
    output.note(f"{tables.summary(result)}, by {result.generators[result.index]}")
    output.note(f"Generating: {output.describe(result.generation_usage)}")
    output.note(f"Verifying with {result.model}: {output.describe(result.verification_usage)}")
