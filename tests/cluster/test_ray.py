"""The real commands, on a real cluster of two nodes."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from tests.support.chat_server import refusal
from tests.support.cluster import two_nodes

PATIENCE_S = 600


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as running:
        yield running


@pytest.fixture
def on_ray(tmp_path):
    def run(environment, *arguments):
        command = [sys.executable, "-m", "finegrade", *arguments, "--ray", "--json", "--no-cache"]
        ended = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        return ended.returncode, [json.loads(ln) for ln in ended.stdout.splitlines()], ended.stderr

    return run


def tasks(count):
    rng = random.Random(0)
    for number in range(count):
        candidates = [f"{rng.random():.4f}" for _ in range(3)]
        labels = [float(text) + rng.gauss(0, 0.3) > 0.5 for text in candidates]
        yield {
            "id": number,
            "problem": f"Task {number}",
            "candidates": candidates,
            "labels": labels,
        }


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_select_equals_one_process_though_a_worker_is_killed(
    cluster, on_ray, cli, chat_server, tmp_path
):
    write_lines(tmp_path / "tasks.jsonl", [*tasks(30), {"id": "bad"}, *tasks(2)])
    (tmp_path / "rubric.md").write_text("## Criteria\n\n### Size\n\nThe number is large.\n")
    arguments = ("select", "tasks.jsonl", "-c", "rubric.md", "--max-workers", "4")
    server = chat_server(float)
    alone = cli(*arguments, "--json", "--no-cache")
    needed = len(server.requests)
    lock, killed, in_flight, peaks = threading.Lock(), [], [], []

    def watch(request, reply):
        with lock:
            in_flight.append(1)
            if not killed:
                peaks.append(len(in_flight))
            if len(server.requests) > 1.5 * needed and not killed:
                killed.extend(cluster.workers())
                killed[0].kill()
        time.sleep(0.05)
        in_flight.pop()

    server.fault = watch
    status, lines, err = on_ray(cluster.environment, *arguments)

    assert len(killed) == 2, err
    assert (status, lines) == (alone.status, alone.lines)
    assert [line["id"] for line in lines] == [*range(30), "bad", 0, 1]
    assert "nodes: 2, workers: 2, requests in flight for each: 2" in err
    assert max(peaks) <= 4


def test_eval_over_parquet_equals_one_process(cluster, on_ray, cli, chat_server, tmp_path):
    parquet.write_table(pyarrow.Table.from_pylist([*tasks(24)]), tmp_path / "tasks.parquet")
    chat_server(float)
    arguments = ("eval", "tasks.parquet", "--vary", "readout=discrete", "--strategy", "pointwise")
    alone = cli(*arguments, "--json", "--no-cache", "--record", "alone.jsonl")

    status, lines, err = on_ray(cluster.environment, *arguments, "--record", "ray.jsonl")

    assert (status, lines) == (0, alone.lines), err
    assert lines[0]["verifier"]["judged"] > 5
    assert (tmp_path / "ray.jsonl").read_text() == (tmp_path / "alone.jsonl").read_text()


def test_workers_share_one_budget_and_the_commands_key(cluster, on_ray, chat_server, tmp_path):
    write_lines(tmp_path / "tasks.jsonl", tasks(16))
    server = chat_server(float)
    environment = cluster.environment | {"OPENAI_API_KEY": "only-the-command-has-it"}

    status, lines, err = on_ray(
        environment, "select", "tasks.jsonl", "--strategy", "pointwise", "--budget", "15 calls"
    )

    assert (status, len(lines), len(server.requests)) == (3, 16, 15), err
    assert "15 calls" in err.splitlines()[-1]
    for request in server.requests:
        assert "Bearer only-the-command-has-it" in request["headers"].values()


def test_with_no_cluster_one_is_started_and_a_bad_key_ends_the_run(
    cluster, on_ray, chat_server, tmp_path
):
    write_lines(tmp_path / "tasks.jsonl", tasks(1))
    chat_server(float, fault=lambda request, reply: refusal(401, "no such key"))
    folder = cluster.environment["RAY_TMPDIR"] + "/own"
    environment = {"RAY_ADDRESS": "", "RAY_TMPDIR": folder, "RAY_AUTH_MODE": "disabled"}

    status, lines, err = on_ray(environment, "select", "tasks.jsonl")

    assert (status, lines) == (3, []), err
    assert "nodes: 1" in err and "no such key" in err and "Traceback" not in err
    logs = os.listdir(f"{folder}/ray/session_latest/logs")
    assert "raylet.out" in logs and "dashboard.log" not in logs, "the API server calls out"


def test_each_worker_loads_the_engine_once(cluster):
    ended = subprocess.run(
        [sys.executable, "-m", "tests.support.engine_on_ray"],
        cwd=Path(__file__).parents[2],
        env=os.environ | cluster.environment,
        capture_output=True,
        timeout=PATIENCE_S,
    )
    assert ended.returncode == 0, ended.stderr.decode()
    spread, alone = json.loads(ended.stdout)
    assert len({line["process"] for line in spread}) <= 2 < len(spread)
    assert {line["loads"] for line in spread} == {1}
    assert [ln["value"] for ln in spread] == pytest.approx([ln["value"] for ln in alone], abs=1e-4)
