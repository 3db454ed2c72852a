"""One process of the cluster. Back ends are kept by process, so an engine is loaded once."""

import io
import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow

from finegrade import bridge
from finegrade.cluster.spool import COLUMN
from finegrade.errors import VerifierError
from finegrade.usage import USAGE, Usage
from finegrade.verifier import Options


@dataclass
class Yield:
    """What came of a chunk. `error` is one that ends the run, after these results."""

    results: list[Any] = field(default_factory=list)
    error: VerifierError | None = None
    usage: Usage = field(default_factory=Usage)
    warnings: list[str] = field(default_factory=list)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.kept: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.kept.append(record.getMessage())


class Worker:
    def __init__(
        self,
        work: Callable[[Options, Iterator[Any]], Iterable[Any]],
        options: Options,
        environment: dict[str, str | None],
        folder: str,
    ) -> None:
        self._work, self._options, self._warnings = work, options, _Warnings()
        logging.getLogger("finegrade").addHandler(self._warnings)
        for name, value in environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        with suppress(OSError):  # a node without the folder can still judge tasks that are all text
            os.chdir(folder)

    def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        return pyarrow.table({COLUMN: [self._run(chunk) for chunk in batch[COLUMN].to_pylist()]})

    def _run(self, chunk: bytes) -> bytes:
        made = Yield()
        try:
            for result in self._work(self._options, _items(chunk)):
                made.results.append(result)
        except VerifierError as error:
            made.error = error
        made.usage, made.warnings = bridge.run(self._since_last_chunk())
        return pickle.dumps(made)

    async def _since_last_chunk(self) -> tuple[Usage, list[str]]:
        """On the loop, where nothing is spent between reading the total and resetting it."""
        usage, warnings, self._warnings.kept = USAGE.total, self._warnings.kept, []
        USAGE.reset()
        return usage, warnings


def _items(chunk: bytes) -> Iterator[Any]:
    file = io.BytesIO(chunk)
    while file.tell() < len(chunk):
        yield pickle.load(file)
