"""Progress curves as people read them: bars in the terminal, and a saved plot."""

from collections.abc import Callable, Sequence
from pathlib import Path

from finegrade.cli.tables import number
from finegrade.errors import InputError, needs_extra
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
    with needs_extra("plot", "Saving a plot"):
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator
    figure = Figure(figsize=(7, 4), layout="constrained")
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InputError(f"--plot takes a .png, .svg or .pdf file in a folder that exists: {path}")

    def save(curves: Named) -> None:
        axes = figure.subplots()
        axes.set(xlabel="Step", ylabel="Progress", ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        for _, curve in curves:
            scores = [float("nan") if score is None else score for score in curve.scores]
            axes.plot(curve.steps, scores, marker="o", markersize=4)
        if 1 < len(curves) <= MAX_NAMED:
            for text in axes.legend(axes.lines, [name for name, _ in curves]).get_texts():
                text.set_parse_math(False)
        try:
            figure.savefig(path, dpi=150)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error

    return save
