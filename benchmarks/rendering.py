"""Tokens of rendered runs against llm-verifier's rendering, and how load time grows with size.

python -m benchmarks.rendering terminal-bench-2.1.tar.xz [--every 5]

Needs `llm-verifier` and `tokenizers`.
"""

import argparse
import json
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from llm_verifier.loaders import _tb_format_trace
from tokenizers import Tokenizer

from finegrade.trajectories import fit, load_trajectory, parse_trajectory


def trials(archive: Path) -> list[Any]:
    with tarfile.open(archive) as tar:
        return [json.load(file) for member in tar if (file := tar.extractfile(member))]


def count_tokens(sample: list[Any], model: str) -> None:
    tokenizer = Tokenizer.from_pretrained(model)
    ours = theirs = 0
    savings = []
    for trial in sample:
        texts = str(parse_trajectory(trial)), _tb_format_trace(trial["trajectory"])
        mine, other = map(len, tokenizer.encode_batch_fast(texts, add_special_tokens=False))
        ours, theirs = ours + mine, theirs + other
        savings.append(1 - mine / other)
    savings.sort()
    print(f"{len(sample)} runs: finegrade {ours:,} tokens, llm-verifier {theirs:,}")
    print(f"saving {1 - ours / theirs:.1%}; median run {savings[len(savings) // 2]:.1%}; ", end="")
    print(f"worst {savings[0]:.1%}; best {savings[-1]:.1%}")


def time_growth(everything: list[Any]) -> None:
    """Time the largest run, then longer ones made by adding the steps of the next largest."""
    by_size = sorted(everything, key=lambda trial: len(json.dumps(trial)), reverse=True)
    steps = [step for trial in by_size for step in trial["trajectory"]["steps"]]
    largest = len(json.dumps(by_size[0]["trajectory"]["steps"]))
    for times in (1, 10, 40):
        size = count = 0
        while size < times * largest and count < len(steps):
            size += len(json.dumps(steps[count])) + 2
            count += 1
        with TemporaryDirectory() as folder:
            path = Path(folder, "run.json")
            path.write_text(json.dumps({"steps": steps[:count]}))
            load, render, fitting = map(min, zip(*(seconds(path) for _ in range(3)), strict=True))
        print(f"{size:>10,} bytes: load {load:.3f} s, render {render:.3f} s, fit {fitting:.3f} s")


def seconds(path: Path) -> tuple[float, float, float]:
    start = time.process_time()
    run = load_trajectory(path)
    loaded = time.process_time()
    content = run.content
    rendered = time.process_time()
    fit(content, 50_000)
    return loaded - start, rendered - loaded, time.process_time() - rendered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--every", type=int, default=1, help="count the tokens of every n-th run")
    parser.add_argument("--tokenizer", default="ibm-granite/granite-3.3-2b-instruct")
    arguments = parser.parse_args()
    everything = trials(arguments.archive)
    count_tokens(everything[:: arguments.every], arguments.tokenizer)
    time_growth(everything)


if __name__ == "__main__":
    main()
