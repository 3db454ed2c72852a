"""A count of finished readings on standard error, for calls that take a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def ticking(shown: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each reading."""
    if not shown:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.completed} readings", BarColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda: bar.advance(task)
