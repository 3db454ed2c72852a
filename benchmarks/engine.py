"""The embedded engine against plain transformers and llama-server, on the same prompts.

python -m benchmarks.engine TASKS.jsonl [--model NAME] [--tasks 3] [--criteria swe_bench]

Plain transformers makes one full pass for each reading, on float32 weights: 4 bytes a parameter.
llama-server has Q8_0 weights, and gets the prompts in the order that suits its cache best. All run
on the CPU with as many threads as torch takes, and none is timed while it loads.
"""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

import httpx2
import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

import finegrade
from finegrade import bridge
from finegrade.backends.local import DEFAULT_MODEL, LocalBackend
from finegrade.backends.local.chat import Chat
from finegrade.backends.local.checkpoint import locate
from finegrade.backends.local.query import Tokens
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.local.vision import Vision
from finegrade.backends.protocol import Reply, Request
from finegrade.tasks import Task, read_tasks
from tests.support import llama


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
    bridge.run(backend.complete(Request("", (), "Load.", 1)))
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
def time_plain(name: str, requests: list[Request], every: int) -> tuple[float, list[Tokens]]:
    """Seconds for one pass over each request's prompt, with logits at its end only."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    chat = Chat(Vocabulary(AutoTokenizer.from_pretrained(name)), Vision(locate(name), model))
    prompts = [chat.encode(request).tokens for request in requests]
    timed, start = sorted(prompts)[::every], time.perf_counter()
    for prompt in timed:
        model(torch.tensor([prompt]), use_cache=False, logits_to_keep=1)
    return (time.perf_counter() - start) * sum(map(len, prompts)) / sum(map(len, timed)), prompts


def time_llama(name: str, prompts: list[Tokens]) -> tuple[float, int]:
    """Seconds for one token with its logprobs after each prompt, and the tokens it computed."""
    settings = {"threads": torch.get_num_threads(), "parallel": 1}
    context = max(map(len, prompts)) + 16
    with (
        tempfile.TemporaryDirectory() as folder,
        llama.serve(Path(folder, "log"), name, ctx_size=context, **settings) as url,
        httpx2.Client(base_url=url.removesuffix("/v1"), timeout=None) as client,
    ):

        def read(prompt: Tokens) -> int:
            body = {"prompt": prompt, "n_predict": 1, "n_probs": 20, "cache_prompt": True}
            reply = client.post("/completion", json=body).raise_for_status().json()
            return int(reply["timings"]["prompt_n"])

        read(prompts[0][:2])
        start = time.perf_counter()
        computed = sum(map(read, sorted(prompts)))
        return time.perf_counter() - start, computed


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
    parser.add_argument(
        "--every", type=int, default=1, help="time only every Nth plain pass, and scale by tokens"
    )
    args = parser.parse_args()
    tasks = list(islice((t for t in read_tasks(args.file) if isinstance(t, Task)), args.tasks))
    ours, computed, requests = time_engine(args.model, tasks, args.criteria)
    theirs, prompts = time_plain(args.model, requests, args.every)
    total, distinct = sum(map(len, prompts)), count_distinct(prompts)
    print(f"{len(requests)} readings, {total} prompt tokens, {distinct} of them distinct")
    runs = {"engine": (ours, computed), "plain": (theirs, total)}
    for name, (seconds, tokens) in (runs | {"llama": time_llama(args.model, prompts)}).items():
        print(
            f"{name:7}{seconds:7.1f} s ({seconds / ours:.2f}x the engine), {tokens} tokens "
            f"computed ({tokens / distinct:.3f}x the distinct), {tokens / seconds:.1f} a second"
        )


if __name__ == "__main__":
    main()
