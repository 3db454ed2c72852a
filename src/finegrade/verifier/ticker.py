"""A count of finished readings on standard error, for calls that take a while."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def ticking(shown: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each reading. Calls that overlap share one display."""
    if not shown:
        yield lambda: None
        return
    bar = _display(os.getpid())
    task = bar.add_task("", total=None)
    bar.start()
    try:
        yield lambda: bar.advance(task)
    finally:
        bar.remove_task(task)
        if not bar.tasks:
            bar.stop()
            _display.cache_clear()


@functools.cache
def _display(process: int) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    return Progress(
        *("{task.completed} readings", BarColumn(), TimeElapsedColumn()),
        console=console,
        transient=True,
        redirect_stdout=False,  # what the caller prints meanwhile belongs on standard output
        disable=not console.is_terminal,
    )
