"""Codex's rollout logs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.trajectories.documents import records_with
from finegrade.trajectories.messages import blocks_of
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.transcript import Transcript

_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")


def matches(data: Any) -> bool:
    return records_with(data, "type", "payload") and any(
        line.get("type") in ("session_meta", "response_item") for line in data
    )


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    transcript = Transcript(harness=True)
    for line in data:
        # Lines of other types repeat these, or are bookkeeping.
        if line.get("type") == "response_item" and line["payload"].get("type") != "ghost_snapshot":
            transcript.add(
                block
                for block in blocks_of(line["payload"])
                if block.kind != "user" or not block.text.lstrip().startswith(_CONTEXT)
            )
    yield transcript.finish()
