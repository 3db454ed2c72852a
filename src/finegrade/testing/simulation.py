"""Run a strategy against a simulated verifier, with no model and no I/O."""

from collections.abc import Callable

from finegrade.selection.protocol import Ask, Outcome, Scores, Strategy


def play(strategy: Strategy, read: Callable[[Ask], Scores]) -> tuple[Outcome, list[list[Ask]]]:
    """Answer each of a strategy's asks with `read`. Returns its outcome and its waves."""
    waves: list[list[Ask]] = []
    try:
        waves.append(next(strategy))
        while True:
            waves.append(strategy.send([read(ask) for ask in waves[-1]]))
    except StopIteration as end:
        return end.value, waves
