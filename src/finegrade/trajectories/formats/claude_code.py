"""Claude Code's session logs and its stream-json output."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.trajectories.documents import records_with
from finegrade.trajectories.messages import blocks_of
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.transcript import Transcript

_NOT_THE_USER = ("<local-command-", "<command-name>/clear<", "Caveat: The messages below")


def matches(data: Any) -> bool:
    return any(records_with(data, "type", key, "message") for key in ("sessionId", "session_id"))


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    transcript = Transcript(harness=True)
    seen = set()
    for entry in data:
        # A resumed session writes earlier entries again.
        if entry.get("type") not in ("user", "assistant") or entry.get("uuid") in seen:
            continue
        seen.add(entry.get("uuid") or object())
        message = entry["message"]
        # A summary or a subagent's prompt repeats what the log already holds.
        repeats = transcript.started and (entry.get("isCompactSummary") or entry.get("isSidechain"))
        blocks = [
            block
            for block in blocks_of(message)
            if block.kind != "user" or not (repeats or block.text.startswith(_NOT_THE_USER))
        ]
        transcript.add(blocks, message.get("id") if entry["type"] == "assistant" else None)
    yield transcript.finish()
