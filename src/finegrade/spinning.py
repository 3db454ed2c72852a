"""Keeps numeric libraries' idle threads from burning a core."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SLEEP = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}


@contextmanager
def sleeping_threads() -> Iterator[None]:
    """Have torch's and NumPy's threads sleep while they wait, if this block first imports them.

    By default they spin, which wastes CPU, and is several times slower once a core is taken.
    """
    ours = {name: value for name, value in _SLEEP.items() if name not in os.environ}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            os.environ.pop(name, None)
