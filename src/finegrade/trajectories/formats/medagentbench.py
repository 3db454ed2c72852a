"""MedAgentBench's runs, with the problems and verdicts that lie beside them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from finegrade.trajectories.documents import read_beside, records_with
from finegrade.trajectories.formats.chat import add_messages
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.transcript import Transcript


def matches(data: Any) -> bool:
    return records_with(data, "index", "output", "error")


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    folder = path.resolve().parent if path else None
    # The published runs lie in trajs/<model>/<run>, with the problems beside `trajs`.
    above = folder.parents[:3] if folder else ()
    problems = next(filter(None, (read_beside(up / "problems.json") for up in above)), None)
    results = (folder and read_beside(folder / "results.json")) or {}
    verdicts = results.get("custom", {}).get("raw_results", ())
    statuses = {int(verdict["index"]): str(verdict["status"]) for verdict in verdicts}
    # A task that was tried again has a second line, which is the one that was judged.
    for index, record in sorted({int(record["index"]): record for record in data}.items()):
        transcript = Transcript(harness=False)
        add_messages(transcript, (record["output"] or {}).get("history") or [], observed=True)
        status = statuses.get(index, "")
        label = status.endswith("Correct") if status.endswith(("Correct", "Incorrect")) else None
        run = transcript.finish(label, index, folder.name if folder else "")
        if problems:
            problem = problems[index]
            task = f"{problem['instruction']}\n\n{problem.get('context') or ''}".strip()
            run = replace(run, problem=task, task_id=str(problem["id"]))
        yield run
