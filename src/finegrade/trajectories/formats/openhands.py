"""OpenHands events: those of its SDK, and the actions and observations that came before it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.trajectories import tools
from finegrade.trajectories.documents import records_with
from finegrade.trajectories.messages import blocks_of, flatten, kind_of
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block
from finegrade.trajectories.transcript import Transcript

_SETUP = ("system", "recall", "change_agent_state", "agent_state_changed", "null", "condensation")


def matches(data: Any) -> bool:
    events: Any = data.get("history") if isinstance(data, dict) else data
    return records_with(events, "source", "action", "args") or (
        records_with(events, "source", "kind")
        and any(str(event.get("kind")).endswith("Event") for event in events)
    )


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    record = data if isinstance(data, dict) else {"history": data}
    transcript = Transcript(harness=True)
    for event in record["history"]:
        blocks = _sdk_blocks(event) if "kind" in event else _classic_blocks(event)
        transcript.add(blocks, event.get("llm_response_id"))
    transcript.add_patch((record.get("test_result") or {}).get("git_patch"))
    resolved = (record.get("report") or {}).get("resolved")
    yield transcript.finish(resolved, record.get("instance_id"))


def _sdk_blocks(event: Any) -> Iterator[Block]:
    call_id = event.get("tool_call_id")
    match event["kind"]:
        case "MessageEvent":
            yield from blocks_of(event["llm_message"])
        case "ActionEvent":
            thought, reasoning = flatten(event.get("thought"))[0], event.get("reasoning_content")
            yield Block("thinking", "" if (reasoning or "").strip() in thought else reasoning)
            yield Block("agent", thought)
            arguments = _set(event.get("action") or {}) or event["tool_call"]["arguments"]
            yield tools.call(event["tool_name"], arguments, call_id)
        case "ObservationEvent":
            seen = event["observation"]
            status = _status(seen.get("exit_code")) or ("error" if seen.get("is_error") else "")
            content = seen.get("content", seen.get("output", _set(seen)))
            yield tools.result(*flatten(content), call_id, status)
        case "AgentErrorEvent":
            yield tools.result(event["error"], (), call_id, "error")
        case "UserRejectObservation":
            yield tools.result(event["rejection_reason"], (), call_id, "rejected")
        case "ConversationErrorEvent":
            yield Block("error", event["detail"])


def _classic_blocks(event: Any) -> Iterator[Block]:
    action, arguments = event.get("action"), event.get("args") or {}
    if (action or event.get("observation")) in _SETUP:
        return
    if action == "message":
        kind = kind_of(event["source"])
        yield Block(kind, arguments.get("content") or event.get("message") or "")
    elif action:
        yield Block("agent", arguments.get("thought") or "")
        yield tools.call(action, _set(arguments))
    elif "observation" in event:
        extras = event.get("extras") or {}
        code = (extras.get("metadata") or extras).get("exit_code")
        yield tools.result(*flatten(event.get("content")), status=_status(code))


def _set(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that the agent gave, without the defaults that OpenHands fills in."""
    return {
        key: value
        for key, value in fields.items()
        if key not in ("kind", "thought") and value is not None and value is not False
    }


def _status(exit_code: object) -> str:
    return "" if exit_code is None else f"exit {exit_code}"
