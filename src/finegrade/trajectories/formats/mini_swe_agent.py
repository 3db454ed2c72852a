"""mini-swe-agent's trajectories, and the caches of them that the paper released."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.trajectories.documents import decode, has
from finegrade.trajectories.formats.chat import add_messages, is_messages
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.transcript import Transcript


def matches(data: Any) -> bool:
    if has(data, "messages"):
        return (
            "trajectory_format" in data
            or "output_patch" in data
            or has(data.get("info"), "exit_status")
        )
    return is_messages(data) and any(
        message.get("role") == "user" and str(message.get("content")).startswith("<returncode>")
        for message in data
    )


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    record = data if isinstance(data, dict) else {"messages": data}
    messages = record["messages"] or []
    if isinstance(messages, str):
        messages = decode(messages.encode(errors="replace"))
    submission = record.get("output_patch") or (record.get("info") or {}).get("submission")
    transcript = Transcript(harness=True)
    # The closing message holds the submission again.
    kept = [m for m in messages if not (submission and m.get("role") == "exit")]
    add_messages(transcript, kept, observed=True)
    transcript.add_patch(submission)
    source = path.resolve().parent.name if path and "output_patch" in record else ""
    yield transcript.finish(record.get("reward"), record.get("instance_id"), source)
