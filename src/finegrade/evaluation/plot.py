"""Accuracy against cost, with a point for each setting."""

from pathlib import Path

from finegrade.plots import literal, new_figure, save_figure
from finegrade.verifier.record import Record

_MARKERS = "osD^vP"


def save_plot(evaluation: Record, path: Path) -> None:
    """Cost is in dollars where every setting has a price, and else in tokens computed."""
    figure = new_figure(path, (9, 5))
    axes = figure.subplots()
    results = [r for r in (evaluation["verifier"], *evaluation["variants"]) if r and r["selected"]]
    costs = [result["cost"]["per_task"] for result in results]
    priced = all(cost["dollars"] and cost["dollars"]["value"] for cost in costs)
    units = ["dollars"] if priced else ["uncached_input_tokens", "output_tokens"]
    for place, (result, cost) in enumerate(zip(results, costs, strict=True)):
        value, low, high = (100 * result["selected"][key] for key in ("value", "low", "high"))
        x = sum(cost[unit]["value"] for unit in units)
        marker = _MARKERS[place % len(_MARKERS)]
        (point,) = axes.plot(x, value, marker, label=literal(result["name"][:60]), zorder=3)
        axes.vlines(x, low, high, color=point.get_color(), alpha=0.4)
    levels = {
        baseline["name"]: baseline["selected"]["value"] for baseline in evaluation["baselines"]
    }
    best = evaluation["best_baseline"]
    for name, level, style in [
        ("oracle", evaluation["oracle"], "-"),
        (f"best baseline: {best}", levels[best], "--"),
        ("pass@1", evaluation["pass_at_1"], ":"),
    ]:
        axes.axhline(
            100 * level, color="grey", linestyle=style, linewidth=1, label=literal(name[:60])
        )
    axes.set_xlim(left=0)
    axes.set_xlabel("dollars a task" if priced else "uncached input and output tokens a task")
    axes.set_ylabel("selected, %")
    axes.set_title(f"{evaluation['tasks']:,} tasks, with 95% intervals", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    save_figure(figure, path)
