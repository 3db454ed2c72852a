"""Measure the strategies alone, in process, with no server.

python -m benchmarks.strategies STUDY [--tasks N] [--recorded FILE]

noise        adaptive against the paper's tournament, for other pools and other verifiers
effort       calls and regret along the effort dial
calibration  stated confidence against how often the pick is that of unlimited calls
ranking      rank correlation with the truth for a group of 16
planning     CPU time spent choosing the calls

With --recorded, effort and calibration replay that file's scores in place of planted ones.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, pstdev

from benchmarks.recorded import recorded_tasks
from benchmarks.scoring import pick_quality
from benchmarks.simulator import Task
from finegrade.selection.adaptive import adaptive
from finegrade.selection.pivot import pivot
from finegrade.selection.protocol import Outcome, Pool, Strategy
from finegrade.selection.readings import best_first
from finegrade.selection.round_robin import round_robin
from finegrade.testing.simulation import Noise, PlantedTask, play

CASES = {  # candidates, criteria, noise
    "5 candidates": (5, 3, Noise()),
    "3 candidates": (3, 3, Noise()),
    "8 candidates": (8, 3, Noise()),
    "16 candidates": (16, 3, Noise()),
    "one criterion": (5, 1, Noise()),
    "twice the noise in a score": (5, 3, Noise(score=1.1)),
    "a level that swings by call": (5, 3, Noise(call=1.0)),
    "strong opponent effects": (5, 3, Noise(opponent=0.7)),
    "five times the slot bias": (5, 3, Noise(slot_bias=1.0)),
    "close candidates": (5, 3, Noise(signal=0.4, candidate=0.3)),
}
BANDS = ((0.0, 0.4), (0.4, 0.55), (0.55, 0.7), (0.7, 0.85), (0.85, 0.95), (0.95, 1.01))


def planted(
    count: int, candidates: int = 5, criteria: int = 3, noise: Noise | None = None
) -> list[PlantedTask]:
    return [PlantedTask(candidates, criteria, seed, noise) for seed in range(count)]


def run(
    strategy: Callable[[Pool], Strategy], tasks: Sequence[Task], criteria: int = 3, size: int = 10
) -> tuple[list[Outcome], float]:
    """Each task's outcome, and the mean number of calls."""
    outcomes, calls = [], []
    for seed, task in enumerate(tasks):
        pool = Pool((size,) * len(task.truth), (1 / criteria,) * criteria, seed=seed)
        outcome, waves = play(strategy(pool), task.read)
        outcomes.append(outcome)
        calls.append(sum(map(len, waves)))
    return outcomes, fmean(calls)


def picking(strategy: Callable[[Pool], Strategy], tasks: Sequence[Task], **shape: int) -> str:
    outcomes, calls = run(strategy, tasks, **shape)
    quality = pick_quality(tasks, [best_first(outcome.scores)[0] for outcome in outcomes])
    return f"{calls:.1f} calls, regret {quality['regret']:.3f} ± {quality['regret_se']:.3f}"


def noise(count: int) -> None:
    print("case | pivot | adaptive")
    for name, (candidates, criteria, errors) in CASES.items():
        tasks = planted(count, candidates, criteria, errors)
        print(name, *(picking(s, tasks, criteria=criteria) for s in (pivot, adaptive)), sep=" | ")
    long = (picking(s, planted(count), size=50_000) for s in (pivot, adaptive))
    print("candidates of 50,000 tokens", *long, sep=" | ")


def effort(tasks: Sequence[Task]) -> None:
    for level in (0.25, 0.5, 1, 2, 4):
        print(f"effort {level}: {picking(partial(adaptive, effort=level), tasks)}")


def calibration(tasks: Sequence[Task]) -> None:
    for strategy in (adaptive, pivot, round_robin):
        claims = [
            (outcome.confidence or 0.0, best_first(outcome.scores)[0] == best_first(task.truth)[0])
            for task, outcome in zip(tasks, run(strategy, tasks)[0], strict=True)
        ]
        error = 0.0
        for low, high in BANDS:
            if band := [claim for claim in claims if low <= claim[0] < high]:
                stated, seen = map(fmean, zip(*band, strict=True))
                error += abs(stated - seen) * len(band) / len(claims)
                print(f"  {len(band):5} picks: stated {stated:.2f}, observed {seen:.2f}")
        print(f"{strategy.__name__}: mean calibration error {error:.3f}")


def ranking(count: int) -> None:
    from scipy.stats import spearmanr

    for criteria in (1, 3):
        tasks = planted(count, 16, criteria)
        for name, strategy in {"pivot": pivot, "adaptive": partial(adaptive, rank=True)}.items():
            outcomes, calls = run(strategy, tasks, criteria)
            fits = [spearmanr(t.truth, o.scores)[0] for t, o in zip(tasks, outcomes, strict=True)]
            fit = f"{fmean(fits):.3f} ± {pstdev(fits) / count**0.5:.3f}"
            print(f"{criteria} criteria, {name}: {calls:.1f} calls, Spearman {fit}")


def planning(count: int) -> None:
    for candidates in (5, 16, 100, 1000):
        tasks, start = planted(max(1, 5 * count // candidates), candidates), time.process_time()
        result = picking(adaptive, tasks)
        seconds = (time.process_time() - start) / len(tasks)
        print(f"{candidates} candidates: {result}, {1000 * seconds:.0f} ms with the simulation")


def main() -> None:
    by_count = {"noise": noise, "ranking": ranking, "planning": planning}
    by_tasks = {"effort": effort, "calibration": calibration}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("study", choices=[*by_count, *by_tasks])
    parser.add_argument("--tasks", type=int, default=400)
    parser.add_argument("--recorded", type=Path)
    args = parser.parse_args()
    if args.study in by_count:
        by_count[args.study](args.tasks)
    elif args.recorded:
        by_tasks[args.study](recorded_tasks(args.recorded, args.tasks))
    else:
        by_tasks[args.study](planted(args.tasks))


if __name__ == "__main__":
    main()
