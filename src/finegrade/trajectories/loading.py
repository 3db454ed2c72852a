"""Find the runs in a file, a folder or an archive."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from finegrade.trajectories import archives
from finegrade.trajectories.documents import (
    UnknownFormatError,
    decode,
    read_beside,
    read_bytes,
    reading,
)
from finegrade.trajectories.formats import harbor, inspect_logs, swebench
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.parsing import only, parse, unknown_format

LOG_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".eval", ".patch", ".diff")
_ATIF_PART = re.compile(r"trajectory\.(?:cont|summarization)-.*\.json")


def load_trajectory(path: str | os.PathLike[str]) -> Trajectory:
    """The one run in a file or a folder, whose format is told from its content."""
    with reading(path):
        return only(load_trajectories(path))


def load_trajectories(path: str | os.PathLike[str]) -> Iterator[Trajectory]:
    """Every run in a file, a folder or a tar archive, in the order of their file names.

    In a folder, files that hold no run are passed over. A damaged log is an error.
    """
    with reading(path):
        given = Path(path).expanduser()
        if archives.is_archive(given):
            with archives.unpacked(given) as folder:
                yield from _tree(folder)
        elif given.is_dir():
            yield from swebench.with_issues(_tree(given), given.resolve().parent)
        else:
            yield from _file(given)


def _tree(root: Path) -> Iterator[Trajectory]:
    runs = _folder(root, root)
    first = next(runs, None)
    if first is None:
        raise unknown_format()
    yield first
    yield from runs


def _folder(folder: Path, root: Path) -> Iterator[Trajectory]:
    with reading(folder):
        if harbor.is_trial(folder):
            yield harbor.read_trial(folder)
        elif events := sorted(folder.glob("event-[0-9]*.json")):
            # The OpenHands SDK saves a conversation as one file an event.
            for run in parse([read_beside(event) for event in events], None):
                yield replace(run, source=folder.resolve().parent.name)
        else:
            runs = swebench.with_verdicts(_children(folder, root), folder)
            yield from swebench.with_issues(runs, folder)


def _children(folder: Path, root: Path) -> Iterator[Trajectory]:
    """The runs in a folder. A patch is left out where the run that made it is there too."""
    logged: set[str | None] = set()
    patches: list[Trajectory] = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or (path.is_symlink() and _loops(path)):
            continue
        runs: Iterable[Trajectory] = ()
        if path.is_dir():
            runs = _folder(path, root)
        elif _may_hold_runs(path):
            data = _document(path)
            runs = _runs(data, path, root)
            if swebench.holds_patches(data):
                patches += runs
        with suppress(UnknownFormatError):
            for run in runs:
                logged.add(run.task_id)
                yield run
    yield from (run for run in patches if run.task_id is None or run.task_id not in logged)


def _loops(link: Path) -> bool:
    return not link.exists() or link.resolve() in (
        above.resolve() for above in link.absolute().parents
    )


def _may_hold_runs(path: Path) -> bool:
    is_part = _ATIF_PART.fullmatch(path.name) and path.with_name("trajectory.json").exists()
    return path.suffix.lower() in LOG_SUFFIXES and path.is_file() and not is_part


def _file(path: Path) -> Iterator[Trajectory]:
    folder = path.resolve().parent
    if path.name == "trajectory.json" and folder.name == "agent" and path.is_file():
        return iter([harbor.read_trial(folder.parent)])
    runs = swebench.with_verdicts(_runs(_document(path), path, path.parent), folder)
    return swebench.with_issues(swebench.with_issues(runs, folder), folder.parent)


def _document(path: Path) -> object:
    with reading(path):
        raw = read_bytes(path)
        return inspect_logs.unzip(raw) if raw.startswith(inspect_logs.ZIP_MAGIC) else decode(raw)


def _runs(data: object, path: Path, root: Path) -> Iterator[Trajectory]:
    with reading(path):
        for run in parse(data, path):
            yield run if run.source else replace(run, source=path.relative_to(root).as_posix())
