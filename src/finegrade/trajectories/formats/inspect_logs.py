"""Inspect's logs, as JSON or as .eval archives."""

import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from finegrade.errors import InputError
from finegrade.trajectories import limits
from finegrade.trajectories.documents import decode, has
from finegrade.trajectories.formats.chat import add_messages
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.transcript import Transcript

ZIP_MAGIC = b"PK\x03\x04"
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def matches(data: Any) -> bool:
    return has(data, "eval") and has(data["eval"], "task")


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    for sample in data.get("samples") or ():
        given = sample["input"]
        opening = [{"role": "user", "content": given}] if isinstance(given, str) else given
        messages = _resolved(sample.get("messages") or opening, sample)
        transcript = Transcript(harness=False)
        add_messages(transcript, messages)
        value = next((score["value"] for score in (sample.get("scores") or {}).values()), None)
        yield transcript.finish(
            GRADES.get(value) if isinstance(value, str) else value,
            f"{data['eval']['task']}/{sample['id']}",
            f"{path.stem if path else ''} epoch {sample.get('epoch', 1)}".strip(),
        )


def unzip(raw: bytes) -> Any:
    """An .eval archive as the JSON log that it stands for, or None for any other zip."""
    import zlib

    # Inspect compresses with Zstandard, which the standard library reads from Python 3.14.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(BytesIO(raw)) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            header = entries.get("header.json") or entries.get("_journal/start.json")
            if header is None:
                return None
            samples = [entry for name, entry in entries.items() if name.startswith("samples/")]
            limits.check_archive(sum(entry.file_size for entry in samples), len(samples))
            limits.check_size(max(entry.file_size for entry in (header, *samples)))
            log = decode(archive.read(header))
            kept = ("id", "epoch", "input", "messages", "scores", "attachments")
            decoded = (decode(archive.read(entry)) for entry in samples if not entry.is_dir())
            log["samples"] = [{key: one[key] for key in kept if key in one} for one in decoded]
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, NotImplementedError) as error:
        raise InputError(f"its zip archive is damaged or unfinished ({error})") from error
    log["samples"].sort(key=lambda sample: (str(sample["id"]).zfill(20), sample.get("epoch", 1)))
    return log


def _resolved(value: Any, sample: Any) -> Any:
    """Inspect stores long strings and images once, and refers to them by a hash."""
    if isinstance(value, dict):
        return {key: _resolved(item, sample) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, sample) for item in value]
    if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
        stored = sample.get("attachments") or (sample.get("transcript") or {}).get("content") or {}
        return stored.get(value.partition("://")[2], value)
    return value
