"""How well the progress curve finds the first mistake in chains of BIG-Bench Mistake.

python -m benchmarks.progress bigbench_mistake.jsonl [--chains 40] [--model M] [--scale yes/no]

The chains are the shortest of each kind of task, half with a mistake and half with none.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import finegrade
from finegrade.cli.output import describe
from finegrade.evaluation.intervals import Figure, auroc, mean
from finegrade.verifier.progress import value_order_correlation


@dataclass(frozen=True)
class Chain:
    scores: Sequence[float]
    mistake: int | None  # the first wrong step, from 0

    def sound(self, index: int) -> bool:
        return self.mistake is None or index < self.mistake


def shortest(path: Path, count: int) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for chain in map(json.loads, path.read_bytes().splitlines()):
        groups[chain["id"].rpartition("-")[0], chain["first_mistake"] is None].append(chain)
    for group in groups.values():
        group.sort(key=lambda chain: len(chain["problem"] + "".join(chain["steps"])))
    return [chain for rank in zip(*groups.values(), strict=False) for chain in rank][:count]


def separation(rows: list[tuple[float, bool, int]]) -> Figure | None:
    """The AUROC of rows of score, truth and chain."""
    return auroc(*map(np.array, zip(*rows, strict=True))) if rows else None


def good_from_bad(
    chains: list[Chain], summary: Callable[[Sequence[float]], float]
) -> Figure | None:
    return separation([(summary(c.scores), c.mistake is None, n) for n, c in enumerate(chains)])


def sound_from_wrong(chains: list[Chain]) -> Figure | None:
    return separation(
        [(s, c.sound(i), n) for n, c in enumerate(chains) for i, s in enumerate(c.scores)]
    )


def with_step_number_removed(chains: list[Chain]) -> list[Chain]:
    """Each score less the mean of all chains at that step. A step counter becomes flat."""
    at_step = defaultdict(list)
    for chain in chains:
        for index, score in enumerate(chain.scores):
            at_step[index].append(score)
    usual = {index: fmean(scores) for index, scores in at_step.items()}
    return [Chain([s - usual[i] for i, s in enumerate(c.scores)], c.mistake) for c in chains]


def within_chains(chains: list[Chain]) -> Figure | None:
    """In each bad chain, the share of pairs in which the earlier, sound step scores higher."""
    shares = [
        fmean((a > b) + (a == b) / 2 for a in c.scores[: c.mistake] for b in c.scores[c.mistake :])
        for c in chains
        if c.mistake
    ]
    return mean(np.array(shares), share=True) if shares else None


def voc(chains: list[Chain], good: bool) -> Figure | None:
    found = (value_order_correlation(c.scores) for c in chains if (c.mistake is None) == good)
    values = [value for value in found if value is not None]
    return mean(np.array(values)) if values else None


MEASURES: dict[str, Callable[[list[Chain]], Figure | None]] = {
    "Steps before a mistake above steps from it on, within a chain": within_chains,
    "Sound steps above wrong ones, over all chains (AUROC)": sound_from_wrong,
    "The same, less each step number's mean (AUROC)": lambda chains: sound_from_wrong(
        with_step_number_removed(chains)
    ),
    "Good chains above bad, by final score (AUROC)": lambda c: good_from_bad(c, lambda s: s[-1]),
    "Good chains above bad, by mean score (AUROC)": lambda c: good_from_bad(c, fmean),
    "VOC of good chains": lambda chains: voc(chains, good=True),
    "VOC of bad chains": lambda chains: voc(chains, good=False),
}


def cell(found: Figure | None) -> str:
    if found is None:
        return "-"
    interval = "" if found["low"] is None else f" ({found['low']:.2f} to {found['high']:.2f})"
    return f"{found['value']:.2f}{interval}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--chains", type=int, default=40)
    for name in ("model", "scale", "criteria"):
        parser.add_argument(f"--{name}")
    given = parser.parse_args()
    verifier = finegrade.Verifier(given.model, scale=given.scale, criteria=given.criteria)
    chains = []
    for chain in shortest(given.file, given.chains):
        result = verifier.track(chain["problem"], chain["steps"], cache=True)
        scores = [score for score in result.scores if score is not None]
        whole = len(scores) == len(result.scores)
        chains += [Chain(scores, chain["first_mistake"])] if whole else []
        shown = " ".join(f"{score:.3f}" for score in scores) if whole else "left out: it has gaps"
        print(f"{chain['id']}, first mistake {chain['first_mistake']}: {shown}", flush=True)
    counters = [
        [Chain([sign * step for step in range(len(c.scores))], c.mistake) for c in chains]
        for sign in (1, -1)
    ]
    print(f"\n{len(chains)} chains, {result.model}: {describe(finegrade.USAGE.total)}\n")
    print("| | Verifier | Step counter | Counting down |\n|---|---|---|---|")
    for name, measure in MEASURES.items():
        print(f"| {name} | {' | '.join(cell(measure(c)) for c in (chains, *counters))} |")


if __name__ == "__main__":
    main()
