"""Memory and throughput of `finegrade select` over a long file, by tenths of the run.

The server is scripted and on loopback, so this measures finegrade and no model. Each task has two
short candidates and costs two calls. The cache is on, as it is for users.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support.chat_server import ChatServer
from tests.support.cluster import two_nodes

SETTING = ("--strategy", "pointwise", "--no-reasoning", "-k", "1", "--json")


def qualities(count):
    rng = random.Random(0)
    return (
        [rng.randrange(50) / 100, 0.5 + rng.randrange(50) / 100][:: rng.choice((1, -1))]
        for _ in range(count)
    )


def write_tasks(path, count):
    with path.open("w") as file:
        for number, pair in enumerate(qualities(count)):
            task = {"id": number, "problem": f"Task {number}", "candidates": list(map(str, pair))}
            print(json.dumps(task), file=file)


def load(processes):
    """The megabytes that they hold, and the seconds of CPU that they have used."""
    megabytes = seconds = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            megabytes += process.memory_info().rss / 1e6
            seconds += sum(process.cpu_times()[:2])
    return megabytes, seconds


def follow(command, count, workers):
    """Print a row for each tenth. The first includes the start. Every pick is checked."""
    print("tasks done | tasks/s | CPU ms a task | command MB | workers MB")
    tenths = {count * tenth // 10 for tenth in range(1, 11)}
    before, since, spent, done = 0, time.perf_counter(), 0, 0
    for done, (line, pair) in enumerate(zip(command.stdout, qualities(count), strict=True), 1):
        result = json.loads(line)
        assert (result["id"], result["index"]) == (done - 1, pair.index(max(pair))), result
        if done in tenths:
            (own, own_cpu), (theirs, their_cpu) = load([command]), load(workers())
            now, cpu, new = time.perf_counter(), own_cpu + their_cpu, done - before
            row = new / (now - since), 1000 * (cpu - spent) / new, own, theirs
            print(
                f"{done:,}", "{:.0f} | {:.2f} | {:.0f} | {:.0f}".format(*row), sep=" | ", flush=True
            )
            before, since, spent = done, now, cpu
    return done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--ray", action="store_true", help="on a local cluster of two nodes")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_tasks(folder / "tasks.jsonl", arguments.tasks)
        cluster = stack.enter_context(two_nodes()) if arguments.ray else None
        server = stack.enter_context(ChatServer(float, keep=False))
        environment = {"OPENAI_BASE_URL": server.url, **(cluster.environment if cluster else {})}
        select = [sys.executable, "-m", "finegrade", "select", "tasks.jsonl", *SETTING]
        select += ["-m", "compatible:scripted", "--cache", "cache.db", *["--ray"] * arguments.ray]
        started = time.perf_counter()
        with psutil.Popen(
            select, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE
        ) as command:
            done = follow(command, arguments.tasks, cluster.workers if cluster else list)
        print(f"{done:,} picks, all right and in order, in {time.perf_counter() - started:.0f} s")
    sys.exit(command.returncode)


if __name__ == "__main__":
    main()
