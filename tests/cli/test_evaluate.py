import itertools
import json
import subprocess
import sys
import threading

import pytest

from tests.support.chat_server import HANG, refusal

LABELS = [[0, 1]] * 8 + [[1, 0]] * 2 + [[1, 1], [0, 0]]
POINTWISE = ("--strategy", "pointwise")


@pytest.fixture(autouse=True)
def server(chat_server):
    return chat_server(float)


@pytest.fixture
def tasks(tmp_path):
    rows = [
        {"problem": f"Task {n}", "candidates": ["0.2", "0.8"], "labels": labels}
        for n, labels in enumerate(LABELS[::-1])
    ]
    (tmp_path / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "tasks.jsonl"


def headline(done):
    (found,) = done.lines
    return [found[key] for key in ("tasks", "pass_at_1", "oracle", "selected")]


def test_json_and_its_parts(cli, tasks, server):
    assert headline(cli("eval", tasks, "--json", "--baselines-only")) == [12, 0.5, 11 / 12, None]
    assert cli("eval", tasks, "--json", "--dry-run", *POINTWISE).lines[0]["verifier"]["calls"] == 20
    assert server.requests == []
    assert headline(cli("eval", tasks, "--json")) == [12, 0.5, 11 / 12, 0.75]
    assert headline(cli("eval", tasks, "--json", "--mixed-only", "--limit", 4)) == [4, 0.5, 1, 0.5]


def test_tables_and_a_plot_name_each_variant(cli, tasks, tmp_path):
    pytest.importorskip("matplotlib")
    vary = ("--vary", "readout=discrete", "--vary", "criteria=From $1 to $\\frac.")
    done = cli("eval", tasks, *vary, "--plot", "plot.svg", "--price", "1,2")
    assert done.status == 0
    assert "verifier  75.0 [" in done.out and "readout=discrete" in done.out
    assert "were not judged" in done.out
    drawing = (tmp_path / "plot.svg").read_text()
    assert "readout=discrete" in drawing and "dollars a task" in drawing


def test_a_record_gives_the_same_figures_with_no_call(cli, tasks, tmp_path, server):
    first = cli("eval", tasks, "--json", "--vary", "k=2", "--record", "run.jsonl", "--no-cache")
    *records, last = map(json.loads, (tmp_path / "run.jsonl").read_text().splitlines())
    assert [(r["id"], r["labels"]) for r in records] == list(enumerate(LABELS[::-1]))
    assert (records[-1]["kind"], bool(records[-1]["readings"])) == ("selection", True)
    server.requests.clear()
    assert cli("eval", "run.jsonl", "--json").lines == first.lines == [last]
    assert cli("eval", "run.jsonl", "--vary", "k=3").status == 2
    assert server.requests == []


def test_a_fitted_calibration_serves_score(cli, tasks):
    done = cli("eval", tasks, "--fit", "fit.json", *POINTWISE)
    assert (done.status, "on tasks left out" in done.out) == (0, True)
    scoring = ("score", "-p", "A task.", "0.8", "--calibration", "fit.json", "--json")
    assert cli(*scoring).lines[0]["value"] == pytest.approx(0.72, abs=0.02)
    assert cli(*scoring, "--scale", "0-9").status == 2


def test_failures_are_reported_in_the_exit_status(cli, tasks, server):
    server.fault = lambda body, reply: refusal(400, "no") if "Task 5" in str(body) else None
    done = cli("eval", tasks, "--json", *POINTWISE)
    assert (done.status, done.lines[0]["verifier"]["failed"]) == (3, 1)
    assert "Error in task 5" in done.err
    tasks.write_text(tasks.read_text() + "{broken\n")
    done = cli("eval", tasks, "--json", "--baselines-only")
    assert (done.status, done.lines[0]["tasks"], "line 13" in done.err) == (2, 12, True)


@pytest.mark.parametrize(
    "arguments",
    [
        ("--record", "tasks.jsonl"),
        ("--fit", "notes.txt"),
        ("--fit", "absent/fit.json"),
        ("--fit", "fit.json", "--mixed-only"),
        ("--plot", "notes.txt"),
        ("--baselines-only", "--vary", "k=2"),
    ],
)
def test_bad_usage_costs_nothing_and_loses_nothing(cli, tasks, tmp_path, server, arguments):
    (tmp_path / "notes.txt").write_text("Mine.")
    before = tasks.read_text()
    assert cli("eval", "tasks.jsonl", *arguments).status == 2
    assert (tasks.read_text(), (tmp_path / "notes.txt").read_text()) == (before, "Mine.")
    assert server.requests == []


def test_a_killed_run_resumes_and_still_states_its_whole_cost(tasks, tmp_path, server):
    stalled, numbers = threading.Event(), itertools.count()
    server.fault = lambda *_: (stalled.set() or HANG) if next(numbers) == 13 else None
    options = [*POINTWISE, "--json", "--max-workers", "1", "--record", tmp_path / "run.jsonl"]
    command = [sys.executable, "-m", "finegrade", "eval", tasks, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        assert stalled.wait(120)
        process.kill()
    found = json.loads(subprocess.check_output(command))
    assert (found["selected"], found["spent"]["calls"], len(server.requests)) == (0.75, 7, 21)
    assert found["verifier"]["cost"]["per_task"]["calls"]["value"] == 2
