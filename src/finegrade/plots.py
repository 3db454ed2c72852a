"""Opens and saves the figures that commands draw."""

from pathlib import Path
from typing import Any

from finegrade.errors import InputError, needs_extra


def new_figure(path: Path, size: tuple[float, float] | None = None) -> Any:
    """An empty figure. Ask for it before the run, so that no money is spent on a typo."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InputError(f"--plot takes a .png, .svg or .pdf file in a folder that exists: {path}")
    with needs_extra("plot", "A plot"):
        from matplotlib.figure import Figure
    return Figure(figsize=size, dpi=150, layout="constrained")


def save_figure(figure: Any, path: Path) -> None:
    try:
        figure.savefig(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def literal(name: str) -> str:
    """Between two dollar signs, matplotlib would read a formula."""
    return name.replace("$", r"\$")
