"""GRPO on arithmetic, counting the all-wrong groups to which a verifier gives a gradient.

python -m examples.grpo
"""

import argparse
import random
import re
import tempfile
from dataclasses import dataclass
from itertools import combinations

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import finegrade
from finegrade.integrations.trl import group_reward

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Group:
    misses: list[float]  # how far each completion's number is from the right one
    rewards: list[float]
    gradient: float = 0.0  # the norm that the trainer logged for this group's step


def questions(count: int) -> Dataset:
    rng, rows = random.Random(0), []
    for _ in range(count):
        a, b = rng.randint(11, 99), rng.randint(11, 99)
        question = f"What is {a} + {b}? Answer with the number."
        rows.append({"prompt": [{"role": "user", "content": question}], "answer": a + b})
    return Dataset.from_list(rows)


def miss(completion, answer: int) -> float:
    numbers = re.findall(r"\d+", completion[-1]["content"])
    return abs(int(numbers[-1]) - answer) if numbers else float("inf")


def correctness(completions, answer, **_) -> list[float]:
    return [float(miss(*pair) == 0) for pair in zip(completions, answer, strict=True)]


def train(steps: int, size: int, tokens: int, **options) -> list[Group]:
    """One group a step and no KL term, so that a step's gradient is its group's alone."""
    reward, groups = group_reward(correctness=correctness, **options), []

    def recorded(completions, answer, **batch):
        rewards = reward(completions=completions, answer=answer, **batch)
        groups.append(Group(list(map(miss, completions, answer)), rewards))
        return rewards

    with tempfile.TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            max_steps=steps,
            num_generations=size,
            per_device_train_batch_size=size,
            max_completion_length=tokens,
            beta=0.0,
            use_cpu=True,
            bf16=False,
            model_init_kwargs={"dtype": "float32"},
            activation_checkpointing=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        )
        trainer = GRPOTrainer(POLICY, recorded, config, train_dataset=questions(steps))
        trainer.train()
    norms = [entry["grad_norm"] for entry in trainer.state.log_history if "grad_norm" in entry]
    for group, norm in zip(groups, norms, strict=True):
        group.gradient = norm
    return groups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="the verifier")
    parser.add_argument("--cache", default=True, help="a file for the verifier's readings")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--group", type=int, default=4, help="completions of each prompt")
    parser.add_argument("--tokens", type=int, default=16, help="the most in a completion")
    args = parser.parse_args()

    options = {"model": args.model, "cache": args.cache, "scale": "0-9"}
    groups = train(args.steps, args.group, args.tokens, **options)
    wrong = [group for group in groups if all(group.misses)]
    closer_wins = [
        (a < b) == (x > y)
        for group in wrong
        for (a, x), (b, y) in combinations(zip(group.misses, group.rewards, strict=True), 2)
        if a != b and x != y
    ]
    print(f"All wrong: {len(wrong)} of {len(groups)} groups")
    print(f"Of those, with a gradient: {sum(group.gradient > 0 for group in wrong)}")
    print(f"Their pairs in which the closer answer won: {sum(closer_wins)} of {len(closer_wins)}")
    usage = finegrade.USAGE.total
    print(f"Verifier: {usage.calls} calls, {usage.uncached_input_tokens} tokens computed")


if __name__ == "__main__":
    main()
