"""CPU time of every feature, on a usual input and on one ten times its size.

python -m benchmarks.breadth [WORD ...]

The verifier is scripted, so this measures finegrade and no model. Words choose the rows.
"""

import argparse
import asyncio
import io
import itertools
import json
import logging
import os
import random
import subprocess
import sys
import sysconfig
import time
import zlib
from contextlib import ExitStack, chdir
from functools import cache, partial
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

import httpx2

from finegrade import Verifier, load_trajectory
from finegrade.evaluation import Plan, judge_tasks, summarise
from finegrade.evaluation.fitting import Fit
from finegrade.evaluation.stopping import LabelledCurve, fit_stop_rule
from finegrade.report import render, write_csv
from finegrade.server import create_app
from finegrade.tasks import load_tasks
from finegrade.testing import ScriptedVerifier
from finegrade.trajectories import fit
from finegrade.verifier import Options
from tests.support.chat_server import ChatServer
from tests.support.upstream import running

PROBLEM = "Make the failing test pass."
SEEDS = itertools.count()
SOURCE = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))


@cache
def code():
    return [line for path in SOURCE for line in path.read_text("utf-8").splitlines(keepends=True)]


def text(seed, lines=20):
    """About 800 characters of the standard library."""
    start = random.Random(seed).randrange(len(code()) - lines)
    return f"{seed}\n" + "".join(code()[start : start + lines])


def answers(count):
    return [text(seed) for seed in range(count)]


def run(steps):
    """An agent's messages, of about 2,000 characters a step. No two runs are alike."""
    seed, messages = next(SEEDS), [{"role": "user", "content": PROBLEM}]
    for step in range(steps):
        call = {
            "id": "1",
            "function": {"name": "bash", "arguments": f'{{"command": "cat {step}"}}'},
        }
        output = json.dumps({"returncode": 0, "output": text(f"{seed} {step}", 50)})
        messages.append({"role": "assistant", "content": "Reading on.", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "1", "content": output})
    return messages


def quality(candidate):
    return zlib.crc32(candidate[-200:].encode()) % 900 / 1000


def scripted(**profile):
    """With noise, since `adaptive` soon stops reading a verifier that never wavers."""
    noise = random.Random(0)
    return ScriptedVerifier(lambda shown: quality(shown) + noise.uniform(0, 0.1), **profile)


def verifier(**options):
    return Verifier(scripted(), **{"criteria": "terminal_bench"} | options)


def saved(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def log(steps):
    return saved(f"run-{next(SEEDS)}.jsonl", run(steps))


def tasks(count):
    def task(number):
        pool = [text(f"{number} {place}") for place in range(4)]
        labels = [quality(one) > 0.45 for one in pool]
        return {"id": number, "problem": text(number), "candidates": pool, "labels": labels}

    return saved(f"tasks-{count}.jsonl", map(task, range(count)))


def judged(path, **plan):
    options = Options(model=scripted(), strategy="pointwise")
    return list(judge_tasks(load_tasks(path), Plan(options, judge_all=True, **plan)))


@cache
def some_records():
    return judged(tasks(100), evidence=True)


def records(count):
    return some_records() * (count // 100)


def curves(count):
    def curve(rng):
        good, steps = rng.random() < 0.6, range(1, rng.randrange(20, 60))
        scores = [rng.uniform(0, 0.5) + good * step / 120 for step in steps]
        return LabelledCurve(steps, scores, good)

    return [curve(random.Random(seed)) for seed in range(count)]


def calibrate(records):
    fitting = Fit()
    for record in records:
        fitting.add(record)
    fitting.finish()


def again(work):
    work()
    return work


def cached(path):
    child_ms("-m", "finegrade", "select", path)
    return path


def each(work, *arguments, **options):
    return lambda: list(work(*arguments, **options))


def best_of(count):
    return partial(verifier().best_of, PROBLEM, lambda _: text(next(SEEDS)), count)


def among_runs(steps, **profile):
    select = Verifier(scripted(**profile), criteria="terminal_bench").select
    return partial(select, None, [run(steps) for _ in range(5)])


class Slow(ScriptedVerifier):
    async def complete(self, request):
        await asyncio.sleep(0.05)
        return await super().complete(request)


def in_flight(count):
    select = Verifier(Slow(quality), strategy="pointwise", budget="100m tokens").select
    return partial(select, PROBLEM, answers(count), max_workers=count)


LIBRARY = [
    ("Load a run", 200, "steps", lambda n: partial(load_trajectory, log(n))),
    ("Render a run", 200, "steps", lambda n: partial(str, load_trajectory(log(n)))),
    ("Cut a run to 50,000 characters", 200, "steps", lambda n: (
        partial(fit, load_trajectory(log(n)).content, 50_000))),
    ("Read a task file", 1000, "tasks", lambda n: each(load_tasks, tasks(n))),
    ("`score`", 40, "steps", lambda n: partial(verifier().score, None, run(n))),
    ("`compare`", 40, "steps", lambda n: partial(verifier().compare, None, run(n), run(n))),
    ("`select`", 5, "answers", lambda n: partial(verifier().select, PROBLEM, answers(n))),
    ("`select`, full ranking", 5, "answers", lambda n: (
        partial(verifier(full_ranking=True).select, PROBLEM, answers(n)))),
    ("`select`, pivot", 5, "answers", lambda n: (
        partial(verifier(pivots=2).select, PROBLEM, answers(n)))),
    ("`select` among 5 runs", 40, "steps", among_runs),
    ("`select` among 5 runs, cut to fit", 40, "steps", partial(among_runs, context=8000)),
    ("`estimate`", 5, "answers", lambda n: partial(verifier().estimate, PROBLEM, answers(n))),
    ("`select_many`", 10, "tasks", lambda n: each(verifier().select_many, [*load_tasks(tasks(n))])),
    ("`select_many`, from the cache", 10, "tasks", lambda n: (
        again(each(verifier(cache="cache.db").select_many, [*load_tasks(tasks(n))])))),
    ("`select` within a budget", 64, "calls in flight", in_flight),
    ("`track`", 40, "steps", lambda n: partial(Verifier(scripted()).track, None, run(n))),
    ("`track`, cut to fit", 40, "steps", lambda n: (
        partial(Verifier(scripted(context=8000)).track, None, run(n)))),
    ("`best_of`", 5, "samples", best_of),
    ("Evaluate, with 2 variants", 20, "tasks", lambda n: (
        partial(judged, tasks(n), vary=("readout=discrete", "k=2")))),
    ("Summarise", 1000, "tasks", lambda n: partial(summarise, records(n))),
    ("Fit a calibration", 1000, "tasks", lambda n: partial(calibrate, records(n))),
    ("Fit a stop rule", 200, "runs", lambda n: partial(fit_stop_rule, curves(n))),
    ("Report as a page", 200, "tasks", lambda n: partial(render, records(n))),
    ("Report as CSV", 200, "tasks", lambda n: partial(write_csv, records(n), io.StringIO())),
]  # fmt: skip

HTTP = [
    ("/score", 40, "steps", lambda n: {"candidate": run(n)}),
    ("/compare", 40, "steps", lambda n: {"a": run(n), "b": run(n)}),
    ("/select", 5, "answers", lambda n: {"problem": PROBLEM, "candidates": answers(n)}),
    ("/track", 40, "steps", lambda n: {"steps": run(n)}),
]

COMMANDS = [
    ("score", 40, "steps", lambda n: [log(n)]),
    ("compare", 40, "steps", lambda n: [log(n), log(n)]),
    ("select --no-cache", 20, "tasks", lambda n: [tasks(n)]),
    ("select", 20, "tasks, all cached", lambda n: [cached(tasks(n))]),
    ("select --dry-run", 20, "tasks", lambda n: [tasks(n)]),
    ("track --no-cache", 20, "steps", lambda n: [log(n)]),
    ("best-of --no-cache", 5, "samples", lambda n: [PROBLEM, "-n", str(n)]),
    ("eval --no-cache", 20, "tasks", lambda n: [tasks(n)]),
    ("eval --baselines-only", 200, "tasks", lambda n: [tasks(n)]),
    ("report", 200, "tasks", lambda n: [saved("records.jsonl", records(n))]),
]


def own_ms(work):
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def child_ms(*arguments):
    before = sum(getrusage(RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return 1000 * (sum(getrusage(RUSAGE_CHILDREN)[:2]) - before)


def rows(http):
    """Each row's name, usual size and unit, and what gives the milliseconds at a size."""

    def post(route, body):
        content, headers = json.dumps(body), {"Content-Type": "application/json"}
        return own_ms(lambda: http.post(route, content=content, headers=headers).raise_for_status())

    for name, size, unit, prepare in LIBRARY:
        yield name, size, unit, lambda n, prepare=prepare: own_ms(prepare(n))
    for route, size, unit, body in HTTP:
        yield f"`POST {route}`", size, unit, lambda n, r=route, body=body: post(r, body(n))
    for command, size, unit, inputs in COMMANDS:
        start = partial(child_ms, "-m", "finegrade", *command.split(), "--json")
        yield f"`finegrade {command}`", size, unit, lambda n, s=start, i=inputs: s(*i(n))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    logging.disable(logging.WARNING)
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(TemporaryDirectory())))
        server = stack.enter_context(ChatServer(quality, keep=False))
        os.environ.update(
            OPENAI_BASE_URL=server.url, FINEGRADE_MODEL="compatible:m", FINEGRADE_CACHE="cli.db"
        )
        url = stack.enter_context(running(create_app(Verifier(scripted()))))
        http = stack.enter_context(httpx2.Client(base_url=url, timeout=120))
        for start in (("-c", "pass"), ("-c", "import finegrade"), ("-m", "finegrade", "--help")):
            if any(word in f"start {start}" for word in words):
                print(f"python {' '.join(start)}: {min(child_ms(*start) for _ in range(5)):.0f} ms")
        print("| Feature | Usual input | ms | At ten times, ms |\n|---|---|---|---|")
        for name, size, unit, measure in rows(http):
            if any(word in name for word in words):
                usual = min(measure(size), measure(size))  # the first also pays for imports
                row = (name, f"{size:,} {unit}", f"{usual:,.0f}", f"{measure(10 * size):,.0f}")
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
