"""An evaluation as people read it."""

from collections.abc import Sequence

import msgspec

from finegrade.cli.output import describe, note, plain
from finegrade.usage import Usage
from finegrade.verifier.record import Record


def print_evaluation(evaluation: Record) -> None:
    coverage, figures = evaluation["coverage"], evaluation["figures"]
    print(f"{evaluation['tasks']:,} tasks; the pick matters in {coverage['mixed']:,}.", end=" ")
    print("Brackets hold 95% intervals over tasks.")
    if evaluation["model"]:
        print(plain(f"Verifier: {evaluation['model']}, on {', '.join(evaluation['criteria'])}"))
    results = [result for result in (evaluation["verifier"], *evaluation["variants"]) if result]
    rows = [
        ("pass@1", figures["pass_at_1"]),
        *((b["name"], b["selected"]) for b in evaluation["baselines"] if b["name"] != "random"),
        *((result["name"], result["selected"]) for result in results[:1]),
        ("oracle", figures["oracle"]),
    ]
    _table(["pick", "selected %"], [(name, percent(figure)) for name, figure in rows])
    if results:
        _print_picks(results, evaluation["best_baseline"])
        _print_scores(results)
        _print_costs(results)
    if "calibration" in evaluation:
        _print_calibration(evaluation["calibration"])
    print("".join(f"\n{plain(text)}" for text in evaluation["notes"]), flush=True)
    if results:
        note(f"Spent: {describe(msgspec.convert(evaluation['spent'], Usage))}")


def _print_picks(results: list[Record], baseline: str) -> None:
    tests = {"against_baseline": f"points over {baseline}"}
    if len(results) > 1:
        tests["against_verifier"] = "points over verifier"
        tests["pairs_against_verifier"] = "the same, in pairs"
    _table(
        ["setting", "selected %", "gap closed %", *tests.values(), "judged"],
        [
            [
                result["name"],
                *map(percent, (result["selected"], result["gap_closed"])),
                *(points(result.get(key)) for key in tests),
                f"{result['judged']}/{result['judged'] + result['failed']}",
            ]
            for result in results
        ],
    )


def _print_scores(results: list[Record]) -> None:
    _table(
        ["setting", "pairs right %", "tied %", "ties as half %", "AUROC", "SNR", "slot A bias"],
        [
            [
                result["name"],
                *(percent(result["pairwise"][key]) for key in ("right", "tied", "accuracy")),
                *(shown(result[key], ".2f") for key in ("auroc", "signal_to_noise", "slot_bias")),
            ]
            for result in results
        ],
    )


def _print_costs(results: list[Record]) -> None:
    units = {"calls": ",.1f", "uncached_input_tokens": ",.0f", "output_tokens": ",.0f"}
    units["dollars"] = ".2g"
    for per in ("per_task", "per_solved_task"):
        _table(
            [
                f"cost {per.replace('_', ' ')}",
                "calls",
                "uncached tokens",
                "output tokens",
                "dollars",
            ],
            [
                [result["name"], *(shown(result["cost"][per][u], f) for u, f in units.items())]
                for result in results
            ],
        )


def _print_calibration(fit: Record) -> None:
    measures = ("log_loss", "brier", "overconfidence")
    _table(
        ["on tasks left out", "log loss", "Brier", "overconfidence", "selected %"],
        [
            [
                name.replace("_", " "),
                *(shown(check[key], ".3f") for key in measures),
                percent(check["selected"]),
            ]
            for name, check in fit["held_out"].items()
        ],
    )
    weights = ", ".join(f"{name} {weight:.3g}" for name, weight in fit["weights"].items())
    length = f"{fit['length']:.3g}" if fit["length"] else "none, since it did not help"
    print(plain(f"Fitted on {fit['tasks']:,} tasks. Weights: {weights}. Length term: {length}."))


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Never wrapped or cut, so that it can be piped and pasted."""
    lines = [[plain(" ".join(cell.split())) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def points(test: Record | None) -> str:
    if test is None:
        return "-"
    return f"{shown(test['difference'], '+.1f', 100)} p={test['p_value']:.2g}"


def percent(figure: Record | None) -> str:
    return shown(figure, ".1f", 100)


def shown(figure: Record | None, form: str, times: int = 1) -> str:
    if figure is None:
        return "-"
    value, *ends = (
        format(figure[key] * times, f"z{form}".replace("z+", "+z"))
        for key in ("value", "low", "high")
        if figure[key] is not None
    )
    return f"{value} [{', '.join(ends)}]" if ends else value
