"""The command `doctor`."""

import sys
from typing import Any

from finegrade import bridge
from finegrade.cli import output, tables
from finegrade.cli.options import JUDGING, Json, with_options
from finegrade.verifier import Options
from finegrade.verifier.doctor import Diagnosis, diagnose
from finegrade.verifier.record import header

_MODE = ("model", "scale", "reasoning", "scorer", "samples", "strict", "price", "timeout")


@with_options(*(option for option in JUDGING if option.name in _MODE))
def doctor(options: dict[str, Any], json: Json = False) -> None:
    """Check, in a few small calls, what a model can do as a verifier."""
    settings, status = Options().but(**options), 0
    for model in settings.models:
        found = bridge.run(diagnose(settings, model))
        if json:
            output.print_json(header("diagnosis") | vars(found) | {"usage": found.usage.as_dict()})
        else:
            tables.print_table(["check", "finding"], _rows(found))
        if not found.tells_right_from_wrong:
            output.note(f"{found.model} does not tell a plainly right answer from a wrong one.")
            status = output.NOT_JUDGED
    sys.exit(status)


def _rows(found: Diagnosis) -> list[tuple[str, str]]:
    mode = "reasoning first" if found.reasoning else "direct"
    verdict = "yes" if found.tells_right_from_wrong else "NO"
    return [
        ("model", found.model),
        ("logprobs", f"yes, {found.alternatives} a token" if found.logprobs else "no"),
        ("mass on the scale", "unknown" if found.mass is None else f"{found.mass:.1%}"),
        ("prefill", "works" if found.prefill else "no"),
        ("prefix cache", "works" if found.prefix_cache else "none reported"),
        ("context", f"{found.context:,} tokens" if found.context else "unknown"),
        ("will use", f"{found.readout} read-out, {mode}, {found.strategy} strategy"),
        ("right from wrong", f"{verdict}: {found.right:.2f} against {found.wrong:.2f}"),
        ("cost", output.describe(found.usage)),
    ]
