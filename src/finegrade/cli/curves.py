"""Progress curves as people read them: bars in the terminal, and a saved plot."""

from collections.abc import Callable, Sequence
from pathlib import Path

from finegrade.cli.tables import number
from finegrade.plots import literal, new_figure, save_figure
from finegrade.verifier import Progress

BAR_CELLS = 40
MAX_NAMED = 12  # a longer legend would hide the curves
Named = Sequence[tuple[str, Progress]]


def bar(step: int, score: float | None) -> str:
    if score is None:
        return f"step {step:>3}  not judged"
    full, eighths = divmod(round(score * BAR_CELLS * 8), 8)
    drawn = "█" * full + " ▏▎▍▌▋▊▉"[eighths].strip()
    return f"step {step:>3}  {number(score)}  {drawn:·<{BAR_CELLS}}"


def plotter(path: Path | None) -> Callable[[Named], None]:
    """The function that saves the plot. What would keep it from doing so is raised at once."""
    if path is None:
        return lambda curves: None
    figure = new_figure(path, (7, 4))

    def save(curves: Named) -> None:
        axes = figure.subplots()
        axes.set(xlabel="Step", ylabel="Progress", ylim=(-0.02, 1.02))
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        for _, curve in curves:
            scores = [float("nan") if score is None else score for score in curve.scores]
            axes.plot(curve.steps, scores, marker="o", markersize=4)
        if 1 < len(curves) <= MAX_NAMED:
            axes.legend(axes.lines, [literal(name) for name, _ in curves])
        save_figure(figure, path)

    return save
