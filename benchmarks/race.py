"""Race `select` against llm-verifier, where that is installed, on a simulated verifier.

python -m benchmarks.race MODE [--tasks N] [--candidates N] [--who NAME ...] [--options JSON]

cost      candidates as long as agent runs, behind a prefix cache: calls and price
accuracy  short planted tasks: how often the pick is right, and its regret in logits
replay    the same on a real verifier's scores (--recorded FILE), with regret in score
latency   a second a reply: wall time for one selection
overhead  1,500 tokens of logprobs a reply: the client's CPU time for one call
batch     half a second a reply and 64 requests in flight: wall time for many tasks
"""

import argparse
import json
import os
import random
import time
import urllib.request
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.recorded import recorded_tasks
from benchmarks.scoring import pick_quality
from benchmarks.simulator import Behaviour, Task, candidate_marker, criterion_marker, serving
from finegrade import Selection, Verifier
from finegrade.testing.simulation import PlantedTask

MODES = {
    "cost": (12, Behaviour(seconds=0.3)),
    "accuracy": (200, Behaviour()),
    "replay": (200, Behaviour()),
    "latency": (4, Behaviour(seconds=1.0)),
    "overhead": (2, Behaviour(analysis_tokens=1500)),
    "batch": (200, Behaviour(seconds=0.5)),
}
CRITERIA = {f"Aspect {c}": f"Is the attempt sound? {criterion_marker(c)}" for c in range(3)}
PRICES = {"uncached": 1.0, "cached": 0.1, "output": 2.0}
IN_FLIGHT = 64

Job = tuple[str, list[str]]
Runner = Callable[[list[Job]], list[int]]


def write_job(number: int, count: int, long: bool) -> Job:
    """Long candidates have a median of 40,000 tokens, and vary more between tasks than within."""
    rng = random.Random(number)
    usual = rng.lognormvariate(0, 0.6) * 40_000 if long else 4
    texts = [
        candidate_marker(number, c) + " run" * round(usual * rng.lognormvariate(0, 0.35))
        for c in range(count)
    ]
    return f"Solve problem {number}.", texts


def finegrade_runner(url: str, options: dict[str, Any], batch: bool) -> Runner:
    os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"] = url, "none"
    verifier = Verifier("simulator", criteria=CRITERIA, **options)

    def run(jobs: list[Job]) -> list[int]:
        picks = []
        for result in verifier.select_many(jobs) if batch else (verifier.select(*j) for j in jobs):
            if not isinstance(result, Selection):
                raise result
            picks.append(result.index)
        return picks

    return run


def peer_runner(url: str, options: dict[str, Any]) -> Runner:
    import llm_verifier
    import openai

    client: Any = openai.OpenAI(base_url=url, api_key="none")
    client._llm_verifier_deepseek = True  # without this it sends three requests for each reading
    select = partial(llm_verifier.select, criteria=CRITERIA, client=client, **options)
    return lambda jobs: [select(*job).index for job in jobs]


def measure(run: Runner, url: str, tasks: Sequence[Task], jobs: list[Job]) -> dict[str, float]:
    """Means for one task, but for the CPU time, which is for one call."""
    wall, cpu = time.perf_counter(), time.process_time()
    picks = run(jobs)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    with urllib.request.urlopen(f"{url}/bill") as reply:
        bill = json.load(reply)
    text = sum(len(problem) + sum(map(len, texts)) for problem, texts in jobs) / 4
    return {
        "calls": bill["calls"] / len(jobs),
        "price": sum(bill[kind] * price for kind, price in PRICES.items()) / len(jobs),
        "uncached_per_text": bill["uncached"] / text,
        **pick_quality(tasks, picks),
        "seconds": wall / len(jobs),
        "cpu_ms": 1000 * cpu / bill["calls"],
    }


def main() -> None:
    everyone = ["llm-verifier", "llm-verifier-k1", "finegrade"]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--tasks", type=int)
    parser.add_argument("--candidates", type=int, default=5)
    parser.add_argument("--who", nargs="+", choices=everyone)
    parser.add_argument("--options", type=json.loads, default={}, help="keywords for finegrade")
    parser.add_argument("--recorded", type=Path)
    args = parser.parse_args()
    if (args.mode == "replay") != bool(args.recorded):
        parser.error("--recorded goes with the replay mode, and only with it")

    count, behaviour = MODES[args.mode]
    count, batch = args.tasks or count, args.mode == "batch"
    tasks: Sequence[Task] = (
        recorded_tasks(args.recorded, count)
        if args.recorded
        else [PlantedTask(args.candidates, len(CRITERIA), seed) for seed in range(count)]
    )
    jobs = [write_job(n, len(task.truth), args.mode == "cost") for n, task in enumerate(tasks)]
    limit = {"max_workers": IN_FLIGHT} if batch else {}
    for who in args.who or (everyone if find_spec("llm_verifier") else ["finegrade"]):
        with serving(tasks, behaviour) as url:
            if who == "finegrade":
                run = finegrade_runner(url, limit | args.options, batch)
            else:
                run = peer_runner(url, limit | ({"n_evaluations": 1} if "k1" in who else {}))
            figures = measure(run, url, tasks, jobs)
        print(json.dumps({"who": who} | {k: round(v, 3) for k, v in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
