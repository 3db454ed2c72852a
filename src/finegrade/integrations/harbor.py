"""Harbor's reward file, written from a task's test script."""

import os
from pathlib import Path
from typing import Any

import msgspec

from finegrade.errors import InputError
from finegrade.verifier import Score, Verifier
from finegrade.verifier.record import to_record

TRAJECTORY = Path("/logs/agent/trajectory.json")
FOLDER = Path("/logs/verifier")


def write_reward(
    problem: str | None = None,
    candidate: Any = TRAJECTORY,
    folder: str | os.PathLike[str] = FOLDER,
    **options: Any,
) -> Score:
    """Score the agent's run, or another candidate, and write `reward.json` in `folder`.

    The evidence goes beside it, in `finegrade.json`. A failure raises and leaves neither file,
    which Harbor records as an error rather than as a reward of 0.
    """
    reward, evidence = Path(folder, "reward.json"), Path(folder, "finegrade.json")
    try:
        reward.parent.mkdir(parents=True, exist_ok=True)
        for stale in (reward, evidence):
            stale.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"The reward cannot be written in {folder}: {error}") from error
    score = Verifier(**options).score(problem, candidate)
    evidence.write_bytes(msgspec.json.encode(to_record(score)) + b"\n")
    reward.write_bytes(msgspec.json.encode({"reward": score.value}) + b"\n")
    return score
