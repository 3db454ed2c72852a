"""Select through a loopback server that fails a share of its requests in every way at random.

The verifier behind it is scripted and free of noise, so any wrong winner is finegrade's fault.
"""

import argparse
import logging
import multiprocessing
import os
import random
import resource
import sqlite3
import sys
import tempfile
from collections import Counter
from pathlib import Path

import finegrade
from tests.support.chat_server import ChatServer, random_faults


def task(number):
    qualities = random.Random(number).sample(range(101), 4)
    return f"Task {number}", [str(quality / 100) for quality in qualities]


def check(result, counts):
    if isinstance(result, finegrade.VerifierError):
        counts["reported as not judged"] += 1
        return
    counts["wrong winners"] += result.best != max(result.candidates, key=float)
    counts["with a warning"] += bool(result.warnings)
    for reading in filter(lambda r: r.scores, result.readings):
        truth = [float(result.candidates[slot]) for slot in reading.slots]
        off = max(abs(a - b) for a, b in zip(reading.scores, truth, strict=True))
        counts["false readings"] += off > 1e-6
        counts["readings"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--failing", type=float, default=0.2)
    args = parser.parse_args()
    logging.getLogger("finegrade").setLevel(logging.ERROR)
    server = ChatServer(float, random_faults(random.Random(0), args.failing), keep=False)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    os.environ["OPENAI_BASE_URL"] = server.url

    faults = 0
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache.db")
        verifier = finegrade.Verifier("compatible:scripted", cache=cache, timeout=2)
        for name in ("first run", "again, from the cache"):
            finegrade.USAGE.reset()
            counts, memory = Counter(), []
            for done, result in enumerate(verifier.select_many(map(task, range(args.tasks))), 1):
                check(result, counts)
                if done % max(1, args.tasks // 5) == 0:
                    memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
            (stored,) = sqlite3.connect(cache).execute("SELECT count(*) FROM readings").fetchone()
            print(f"{name}: {done} tasks, {finegrade.USAGE.total.calls} requests, {stored} cached")
            print(f"  {dict(counts)}\n  peak MB after each fifth: {memory}", flush=True)
            faults += counts["wrong winners"] + counts["false readings"]
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
