"""The entry point, which loads the commands as cheaply as it can."""

import gc
from collections.abc import Callable
from functools import cache


def main() -> None:
    _load()()


@cache
def _load() -> Callable[[], None]:
    """Modules are never garbage, and searching them for some takes an eighth of the start-up."""
    gc.disable()
    try:
        from finegrade.cli.app import run
    finally:
        gc.freeze()
        gc.enable()
    return run
