"""Tokens of rendered runs against llm-verifier's rendering.

python -m benchmarks.rendering terminal-bench-2.1.tar.xz [--every 5]

Needs `llm-verifier` and `tokenizers`.
"""

import argparse
import json
import tarfile
from pathlib import Path
from typing import Any

from llm_verifier.loaders import _tb_format_trace
from tokenizers import Tokenizer

from finegrade.trajectories import parse_trajectory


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--every", type=int, default=1, help="count the tokens of every n-th run")
    parser.add_argument("--tokenizer", default="ibm-granite/granite-3.3-2b-instruct")
    arguments = parser.parse_args()
    count_tokens(trials(arguments.archive)[:: arguments.every], arguments.tokenizer)


if __name__ == "__main__":
    main()
