"""The paper's central experiment: judge against verifier, and the effect of G, K and criteria.

    python -m benchmarks.central gsm8k.jsonl llmbar.jsonl

It prints Markdown tables. Every reading is cached, so a second run computes nothing.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks.picking import mixed, size
from finegrade import USAGE, Criterion, Rubric
from finegrade.cli.figures import percent, points, shown
from finegrade.evaluation import Plan, judge_tasks, summarise
from finegrade.rubrics import load_rubric
from finegrade.tasks import Task
from finegrade.verifier import Options
from finegrade.verifier.record import Record

LLMBAR_CHARS = 400  # short tasks, since a CPU pays for every token

(CORRECTNESS,) = load_rubric("general").criteria
GSM8K_CRITERIA = (
    CORRECTNESS,
    Criterion("Facts", "Every given fact is used as stated."),
    Criterion("Steps", "Each step follows from those before it."),
)
LLMBAR_CRITERIA = (
    CORRECTNESS,
    Criterion("Instruction", "It follows the instruction exactly."),
    Criterion("Relevance", "It holds nothing that was not asked for."),
)
JUDGE_AND_G = ("readout=discrete", "scale=yes/no,0-9;readout=expected,discrete")
CRITERIA_AND_K = ("criterion", "criteria=general;k=2,3")


@dataclass(frozen=True)
class Experiment:
    title: str
    tasks: list[Task]
    vary: tuple[str, ...]
    criteria: tuple[Criterion, ...] = (CORRECTNESS,)

    def plan(self, options: Options) -> Plan:
        return Plan(replace(options, criteria=Rubric(self.criteria)), self.vary)


def experiments(gsm8k: str, llmbar: str, counts: list[int]) -> Iterator[Experiment]:
    sums = mixed(gsm8k)[: counts[0]]
    yield Experiment("GSM8K: read-out and G", sums, JUDGE_AND_G)
    shortest = sorted(sums, key=size)[: counts[1]]
    yield Experiment("GSM8K: criteria and K", shortest, CRITERIA_AND_K, GSM8K_CRITERIA)
    pairs = [task for task in mixed(llmbar) if size(task) <= LLMBAR_CHARS][: counts[2]]
    yield Experiment("LLMBar: read-out and G", pairs, JUDGE_AND_G)
    yield Experiment("LLMBar: criteria and K", pairs, CRITERIA_AND_K, LLMBAR_CRITERIA)


def table(title: str, evaluation: Record) -> Iterator[str]:
    free = ", ".join(f"{b['name']} {percent(b['selected'])}" for b in evaluation["baselines"])
    first = "A-T, k=1" if len(evaluation["criteria"]) == 1 else "all three criteria"
    yield f"### {title}\n\n{evaluation['tasks']} tasks. Free picks: {free}.\n"
    headings = "Pairs right | Tied | Ties as half | Over the first row | SNR | Selected"
    yield f"| Setting | {headings} |\n{'|---' * 7}|"
    for result in (evaluation["verifier"], *evaluation["variants"]):
        cells = [
            first if result is evaluation["verifier"] else result["name"],
            *(percent(result["pairwise"][key]) for key in ("right", "tied", "accuracy")),
            points(result.get("pairs_against_verifier")),
            shown(result["signal_to_noise"], ".2f"),
            percent(result["selected"]),
        ]
        yield f"| {' | '.join(cells)} |"
    test = evaluation["verifier"]["against_baseline"]
    yield f"\nThe first row's picks against {test and test['name']}: {points(test)}."
    yield from (note for note in evaluation["notes"] if "could not" in note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k")
    parser.add_argument("llmbar")
    parser.add_argument("--model", default="local:ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--cache", default=True)
    parser.add_argument(
        "--tasks",
        type=int,
        nargs=3,
        default=[40, 8, 14],
        metavar=("GSM8K", "GSM8K_CRITERIA", "LLMBAR"),
    )
    given = parser.parse_args()
    options = Options(model=given.model, cache=given.cache, scale="A-T", n_evaluations=1)
    for experiment in experiments(given.gsm8k, given.llmbar, given.tasks):
        evaluation = summarise(judge_tasks(experiment.tasks, experiment.plan(options)))
        print("\n".join(table(experiment.title, evaluation)), end="\n\n", flush=True)
    print(f"Tokens computed: {USAGE.total.uncached_input_tokens:,}")


if __name__ == "__main__":
    main()
