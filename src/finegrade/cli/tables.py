"""Results as people read them."""

from collections.abc import Iterable, Sequence

from finegrade.cli.output import console, plain
from finegrade.verifier import Comparison, Result, Score, Selection


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.5f}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Table

    table = Table(*map(plain, headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table)


def print_result(result: Result, names: Sequence[str]) -> None:
    """One result in full. `names` are the candidates as the command line gave them."""
    match result:
        case Score():
            rows = [*result.by_criterion.items(), ("score", result.value)]
            print_table(["criterion", "value"], [(name, number(value)) for name, value in rows])
        case Comparison():
            pairs = [*result.by_criterion.items(), ("reward", result.rewards)]
            headings = [
                "criterion",
                *(f"{s}: {_short(n)}" for s, n in zip("AB", names, strict=True)),
            ]
            print_table(headings, [(name, *map(number, pair)) for name, pair in pairs])
        case Selection():
            scores, rewards = result.scores, result.rewards
            print_table(
                ["rank", "index", "score", "reward", "candidate"],
                [
                    (rank, i, number(scores[i]), number(rewards[i]), _short(names[i]))
                    for rank, i in enumerate(result.ranking, 1)
                ],
            )
            print(summary(result, scores=False))


def summary(result: Result, scores: bool = True) -> str:
    """One result in one line."""
    if isinstance(result, Selection):
        sure = "" if result.confidence is None else f" (confidence {result.confidence:.0%})"
        listed = f"  scores {' '.join(map(number, result.scores))}" if scores else ""
        audit = result.audit
        checked = f"  auditor: best {audit.index}, gap {audit.gap:+.3f}" if audit else ""
        return f"best {result.index}{sure}{listed}{checked}"
    if isinstance(result, Comparison):
        return f"rewards {' '.join(map(number, result.rewards))}"
    return f"score {number(result.value)}" if isinstance(result, Score) else ""


def _short(text: str) -> str:
    line = " ".join(text[:500].split())
    return line if len(line) <= 44 else f"{line[:41]}..."
