from collections import Counter
from itertools import islice

import pytest

from finegrade.trajectories import load_trajectories
from tests.support.runs import expand, in_full


@pytest.mark.parametrize(("version", "solved"), [("2.0", 370), ("2.1", 350)])
def test_every_terminal_bench_run_loads(shared_data, version, solved):
    runs = list(load_trajectories(shared_data / f"terminal-bench-{version}.tar.xz"))
    assert Counter(run.label for run in runs) == {1: solved, 0: 445 - solved}
    assert list(Counter((run.task_id, run.problem) for run in runs).values()) == [5] * 89
    for run in islice(runs, 0, None, 20):
        assert expand(str(run)) == in_full(run)


def test_every_format_sample_loads(shared_data):
    beside = ("result.json", "problem_statements.jsonl")
    files = [path for path in (shared_data / "formats").rglob("*.*") if path.is_file()]
    counts = {}
    for path in (path for path in files if path.name not in beside):
        runs = list(load_trajectories(path))
        assert any(run.steps for run in runs), path
        counts[path] = len(runs)
    assert sum(counts.values()) == len(list(load_trajectories(shared_data / "formats")))
