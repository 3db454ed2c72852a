"""SWE-bench predictions and bare patches, with the verdicts and issues that lie beside them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from finegrade.trajectories.documents import has, read_beside, records_with
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block
from finegrade.trajectories.transcript import Transcript

NO_VERDICT = {"no_logs", "install_fail", "reset_failed", "error_ids", "incomplete_ids"}
_DIFF = re.compile(r"\s*(?:diff -|--- .*\n\+\+\+ |Index: |From [0-9a-f]{40} )")


def matches(data: Any) -> bool:
    if isinstance(data, str):
        return bool(_DIFF.match(data))
    return has(data, "model_patch") or (
        isinstance(data, dict) and records_with(list(data.values()), "model_patch")
    )


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    if isinstance(data, str):
        yield _run({"model_patch": data}, path and path.stem, "")
        return
    source = path.resolve().parent.name if path else ""
    for key, record in ({None: data} if "model_patch" in data else data).items():
        yield _run(record, record.get("instance_id", key), source)


def holds_patches(data: Any) -> bool:
    return matches(data) or records_with(data, "model_patch")


def with_verdicts(runs: Iterable[Trajectory], folder: Path) -> Iterator[Trajectory]:
    """Label unlabelled runs from the evaluation report in `folder`, if it has one."""
    verdict = None
    for run in runs:
        if run.task_id and run.label is None:
            verdict = verdict or _verdicts(folder)
            run = replace(run, label=verdict(run.task_id))
        yield run


def with_issues(runs: Iterable[Trajectory], folder: Path) -> Iterator[Trajectory]:
    """Give runs that lack a task their issue from `folder`'s problem statements."""
    issues = None
    for run in runs:
        if run.task_id and not run.problem:
            if issues is None:
                records = read_beside(folder / "problem_statements.jsonl") or []
                records = [records] if isinstance(records, dict) else records
                issues = {record["instance_id"]: record["problem_statement"] for record in records}
            run = replace(run, problem=issues.get(run.task_id, "").strip())
        yield run


def _verdicts(folder: Path) -> Callable[[str], float | None]:
    names = ("result.json", "results.json", "results/results.json")
    reports = (read_beside(folder / name) for name in names)
    report: Any = next((r for r in reports if has(r, "resolved") or has(r, "resolved_ids")), {})
    lists = {key: set(map(str, ids)) for key, ids in report.items() if isinstance(ids, list)}
    resolved = lists.get("resolved", lists.get("resolved_ids"))
    # Some reports list every instance that they judged, and some only the exceptions.
    is_complete = "generated" in lists or "submitted_ids" in lists

    def verdict(instance: str) -> float | None:
        found = {key for key, ids in lists.items() if instance in ids}
        if resolved is None or found & NO_VERDICT or (is_complete and not found):
            return None
        return float(instance in resolved)

    return verdict


def _run(record: Any, task_id: object, source: str) -> Trajectory:
    transcript = Transcript(harness=False)
    transcript.add([Block("user", record.get("problem_statement") or "")])
    transcript.add_patch(record["model_patch"])
    return transcript.finish(record.get("resolved"), task_id, source)
