"""Tasks wait in a file on the driver's node, so that Ray can read any chunk of them again."""

import pickle
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
from ray.data import Datasource, ReadTask
from ray.data.block import BlockMetadata

COLUMN = "chunk"
_CHUNK_BYTES = 4 * 2**20


class Spool:
    """Ray's own readers would skip finegrade's checks, and lose a file over one bad line."""

    def __init__(self, items: Iterable[object], path: Path) -> None:
        self.path, self._offsets = path, array("Q", [0])
        with path.open("wb") as file:
            for item in items:
                pickle.dump(item, file)
                self._offsets.append(file.tell())

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def chunks(self, most: int) -> Iterator[range]:
        """Spans of bytes that hold at most `most` items each, and fewer if those are large."""
        start, count = 0, 0
        for end in self._offsets[1:]:
            count += 1
            if count == most or end - start >= _CHUNK_BYTES or end == self._offsets[-1]:
                yield range(start, end)
                start, count = end, 0


class Chunks(Datasource):
    """One row, in a block of its own, for each span of a spool."""

    def __init__(self, path: Path, spans: list[range]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.path, self.spans = path, spans

    @property
    def supports_distributed_reads(self) -> bool:
        return False

    def estimate_inmemory_data_size(self) -> int:
        return self.spans[-1].stop

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        return [
            ReadTask(
                partial(_read, self.path, span),
                BlockMetadata(num_rows=1, size_bytes=len(span), exec_stats=None),
            )
            for span in self.spans
        ]


def _read(path: Path, span: range) -> list[pyarrow.Table]:
    with path.open("rb") as file:
        file.seek(span.start)
        return [pyarrow.table({COLUMN: [file.read(len(span))]})]
