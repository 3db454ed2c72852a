"""The embedded default, with default options, on tasks that its questions were not chosen on.

    python -m benchmarks.accuracy FOLDER_OF_TASK_FILES [gsm8k natural ...]

It prints a Markdown row for each set. Every reading is cached, so a second run computes nothing.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from benchmarks.picking import mixed, size
from finegrade.cli.figures import percent
from finegrade.evaluation import Plan, judge_tasks, summarise
from finegrade.tasks import Task
from finegrade.verifier import Options
from finegrade.verifier.tuning import MODEL


def named(tasks: list[Task], start: str) -> list[Task]:
    return [task for task in tasks if task.id.startswith(start)]


def natural(tasks: list[Task]) -> list[Task]:
    pairs = named(tasks, "natural")
    seen = {task.id for task in sorted(pairs[::2], key=size)[:16]}
    return [task for task in pairs if task.id not in seen]


def bare(task: Task) -> Task:
    """One right and one wrong solution, cut down to their last lines, which hold the answers."""
    labels = list(task.labels or ())
    answers = (str(task.candidates[labels.index(label)]).splitlines()[-1] for label in (0, 1))
    return Task(task.id, task.problem, tuple(a.removeprefix("A: ") for a in answers), (0, 1))


# Each takes a file's tasks with both right and wrong candidates, and gives those to report on.
PARTS: dict[str, tuple[str, Callable[[list[Task]], list[Task]]]] = {
    "gsm8k": ("gsm8k", lambda tasks: tasks[40:80]),
    "gsm8k-next": ("gsm8k", lambda tasks: tasks[80:90]),
    "gsm8k-bare": ("gsm8k", lambda tasks: list(map(bare, tasks[60:80]))),
    "natural": ("llmbar", natural),
    "everyday": (str(Path(__file__).resolve().with_name("everyday")), lambda tasks: tasks),
    "adversarial": ("llmbar", lambda tasks: [t for t in named(tasks, "adv") if size(t) < 600][:16]),
    "cruxeval": ("cruxeval_output", lambda tasks: tasks[8:20]),
    "swebench": ("swebench_lite_patches", lambda tasks: sorted(tasks, key=size)[:3]),
}


def row(name: str, tasks: list[Task], options: Options) -> str:
    records = list(judge_tasks(tasks, Plan(options)))
    evaluation = summarise(records)
    scored = [pair for r in records for pair in zip(r["labels"], r["rewards"], strict=True)]
    cells = [
        name,
        str(len(tasks)),
        percent(evaluation["verifier"]["pairwise"]["right"]),
        *(percent(b["selected"]) for b in evaluation["baselines"] if b["name"] == "random"),
        percent(evaluation["verifier"]["selected"]),
        *(f"{fmean(s for label, s in scored if label == wanted):.2f}" for wanted in (1, 0)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--model", default=MODEL)
    given = parser.parse_args()
    print("| Set | Tasks | Pairs right | Random pick | Picks right | Right | Wrong |")
    for name in given.parts:
        file, part = PARTS[name]
        tasks = part(mixed(given.folder / f"{file}.jsonl"))
        print(row(name, tasks, Options(model=given.model, cache=True)), flush=True)


if __name__ == "__main__":
    main()
