"""Finished readings, kept in SQLite so that they outlast a kill and serve several processes."""

import functools
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from finegrade.errors import InputError

APPLICATION_ID = int.from_bytes(b"fngr")
VERSION = 1
_PATIENCE_S = 60


class Cache:
    """Bytes by key, in a file that is ours. Any other file is refused and left as it is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)  # it will hold reasoning about users' data
            self._db = sqlite3.connect(
                path, timeout=_PATIENCE_S, isolation_level=None, check_same_thread=False
            )
            self._claim()
            self._share()

    def get(self, key: bytes) -> bytes | None:
        with self._errors():
            row = self._db.execute("SELECT value FROM readings WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: bytes, value: bytes) -> None:
        with self._errors():
            self._db.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", (key, value))

    def _claim(self) -> None:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            owner, version, tables = self._db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if not (owner or version or tables):
                self._db.execute("CREATE TABLE readings (key BLOB PRIMARY KEY, value BLOB)")
                self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._db.execute(f"PRAGMA user_version = {VERSION}")
            elif owner != APPLICATION_ID:
                raise sqlite3.DatabaseError("it is another program's database")
            elif version > VERSION:
                raise sqlite3.DatabaseError("a newer finegrade wrote it")

    def _share(self) -> None:
        # SQLite does not wait for the lock that this switch needs: it fails at once.
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            try:
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"{self.path} cannot serve as a finegrade cache: {error}. Name another file."
            ) from error


def open_cache(where: str | os.PathLike[str] | bool | None) -> Cache | None:
    """The cache at a path, the user's default one for True, and none for False or None."""
    if where is None or where is False:
        return None
    if where is True:
        from platformdirs import user_cache_path

        where = os.environ.get("FINEGRADE_CACHE") or user_cache_path("finegrade") / "readings.db"
    path = Path(where).expanduser().resolve()
    if not path.exists():
        _connect.cache_clear()  # a deleted cache must not live on through its old connection
    return _connect(path, os.getpid())


@functools.lru_cache(maxsize=16)
def _connect(path: Path, process: int) -> Cache:
    return Cache(path)
