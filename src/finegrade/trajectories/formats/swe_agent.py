"""SWE-agent's .traj files."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from finegrade.trajectories import tools
from finegrade.trajectories.documents import has, records_with
from finegrade.trajectories.messages import blocks_of, flatten
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block
from finegrade.trajectories.transcript import Transcript


def matches(data: Any) -> bool:
    return has(data, "trajectory") and (
        records_with(data["trajectory"], "action", "observation") or has(data, "history", "info")
    )


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    transcript = Transcript(harness=True)
    history = (message for message in data.get("history", ()) if not message.get("is_demo"))
    for message in takewhile(lambda message: message["role"] != "assistant", history):
        transcript.add(blocks_of(message))
    for number, step in enumerate(data["trajectory"]):
        blocks = [Block("agent", step.get("thought") or "")]
        blocks += [Block("call", step["action"])] if step["action"] else []
        transcript.add([*blocks, tools.result(*flatten(step.get("observation")))], number)
    transcript.add_patch((data.get("info") or {}).get("submission"))
    yield transcript.finish(task_id=path.stem if path and path.suffix == ".traj" else None)
