"""Undo a rendered run's references as a reader would, to show that they lose nothing."""

import re


def in_full(run):
    return "".join(
        f"[step {n}]\n" + f"{step}\n" * bool(step.blocks) for n, step in enumerate(run.steps, 1)
    )


def expand(text):
    steps, out, lines = {}, [], []
    for line in text.split("\n")[:-1]:
        if step := re.fullmatch(r"\[step (\d+)]", line):
            lines = steps[step[1]] = []
            out.append(line)
        elif repeat := re.fullmatch(r"\[(\d+) lines? as in step (\d+), from: (.*)]", line):
            shown = steps[repeat[2]]
            first = next(n for n, old in enumerate(shown) if old.strip()[:40] == repeat[3])
            out += shown[first : first + int(repeat[1])]
        elif run := re.fullmatch(r"\[previous line (\d+) more times]", line):
            out += out[-1:] * int(run[1])
        else:
            out.append(line)
        lines.append(line)
    return "".join(f"{line}\n" for line in out)
