"""The embedded engine against plain transformers, which makes one full pass for each reading.

python -m benchmarks.engine TASKS.jsonl [--model NAME] [--tasks 3] [--criteria swe_bench]

Both compute in float32 on the CPU. The baseline holds float32 weights: 4 bytes a parameter.
"""

import argparse
import time
from itertools import islice

import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

import finegrade
from finegrade.backends.local import DEFAULT_MODEL, LocalBackend
from finegrade.backends.local.chat import Chat
from finegrade.backends.local.checkpoint import locate
from finegrade.backends.local.query import Tokens
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.local.vision import Vision
from finegrade.backends.protocol import Reply, Request
from finegrade.tasks import Task, read_tasks


class Recorder(LocalBackend):
    """Keeps the requests that it answers."""

    def __init__(self, model: str) -> None:
        super().__init__(model, device="cpu")
        self.requests: list[Request] = []

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        return await super().complete(request)


def time_engine(name: str, tasks: list[Task], criteria: str) -> tuple[float, int, list[Request]]:
    """Seconds, tokens that entered the model, and requests, for selecting on the tasks."""
    backend, counts = Recorder(name), []
    finegrade.bridge.run(backend.complete(Request("", (), "Load.", 1)))
    backend.requests.clear()

    def count(module: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if isinstance(module, nn.Embedding):
            counts.append(inputs[0].numel())

    pools = [(task.problem, task.candidates[:3]) for task in tasks]
    with nn.modules.module.register_module_forward_pre_hook(count):
        start = time.perf_counter()
        for result in finegrade.select_many(pools, model=backend, criteria=criteria):
            if isinstance(result, Exception):
                raise result
        return time.perf_counter() - start, sum(counts), backend.requests


@torch.inference_mode()
def time_plain(name: str, requests: list[Request]) -> tuple[float, list[Tokens]]:
    """Seconds for one pass over each request's prompt, with logits at its end only."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    chat = Chat(Vocabulary(AutoTokenizer.from_pretrained(name)), Vision(locate(name), model))
    prompts = [chat.encode(request).tokens for request in requests]
    start = time.perf_counter()
    for prompt in prompts:
        model(torch.tensor([prompt]), use_cache=False, logits_to_keep=1)
    return time.perf_counter() - start, prompts


def count_distinct(prompts: list[Tokens]) -> int:
    nodes: dict[tuple[int, int], int] = {}
    for prompt in prompts:
        node = -1
        for token in prompt:
            node = nodes.setdefault((node, token), len(nodes))
    return len(nodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tasks", type=int, default=3, help="each with its first 3 candidates")
    parser.add_argument("--criteria", default="swe_bench")
    args = parser.parse_args()
    tasks = list(islice((t for t in read_tasks(args.file) if isinstance(t, Task)), args.tasks))
    ours, computed, requests = time_engine(args.model, tasks, args.criteria)
    theirs, prompts = time_plain(args.model, requests)
    total, distinct = sum(map(len, prompts)), count_distinct(prompts)
    print(f"{len(requests)} readings, {total} prompt tokens, {distinct} of them distinct")
    print(f"plain   {theirs:7.1f} s  {total / theirs:5.0f} tokens/s")
    print(f"engine  {ours:7.1f} s  {computed / ours:5.0f} tokens/s")
    print(f"speed-up {theirs / ours:.2f}x; computed / distinct {computed / distinct:.3f}")


if __name__ == "__main__":
    main()
