"""Message lists of OpenAI and Anthropic: bare, in a request, or in a record with a reward."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.trajectories import tools
from finegrade.trajectories.documents import has, records_with
from finegrade.trajectories.messages import blocks_of, flatten, kind_of
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block
from finegrade.trajectories.transcript import Transcript

_OUTCOMES = {"reward", "rewards", "resolved", "label", "score"}


def matches(data: Any) -> bool:
    return is_messages(messages_of(data))


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    record = data if isinstance(data, dict) else {}
    request = request_of(record)
    transcript = Transcript(harness=False)
    system = request.get("system") or request.get("instructions")
    transcript.add([Block("system", flatten(system)[0])])
    add_messages(transcript, [*messages_of(data), *_reply(record.get("response"))])
    yield transcript.finish(
        record.get("reward", record.get("resolved")),
        record.get("task_id", record.get("instance_id")),
        f"trial {record['trial']}" if "trial" in record else "",
    )


def is_messages(data: Any) -> bool:
    return records_with(data, "role", "content") or records_with(data, "role", "tool_calls")


def add_messages(transcript: Transcript, messages: list[Any], *, observed: bool = False) -> None:
    """Add messages. With `observed`, the user turns after the task are a tool's output."""
    for message in _items(messages):
        role = message.get("role")
        blocks = list(blocks_of(message))
        if observed and transcript.started:
            blocks = [
                tools.result(block.text, block.images) if block.kind == "user" else block
                for block in blocks
                if block.kind != "user" or block.text or block.images
            ]
        # In the Responses API a turn is several items, and its message is only one of them.
        item = message.get("type") == "message" and "stop_reason" not in message
        is_turn = role is not None and kind_of(role) == "agent" and not item
        transcript.add(blocks, object() if is_turn else None)


def _items(messages: list[Any]) -> Iterator[Any]:
    """The messages, with whole replies opened, and without the records of how the run ended."""
    for message in messages:
        if message.get("object") == "response":
            yield from message.get("output") or ()
        elif message.get("role") is not None or (
            "type" in message and not message.keys() & _OUTCOMES
        ):
            yield message


def request_of(record: dict[str, Any]) -> Any:
    return record["request"] if isinstance(record.get("request"), dict) else record


def messages_of(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    request = request_of(data)
    keys = ("messages", "traj", "input")
    return next((request[key] for key in keys if isinstance(request.get(key), list)), None)


def _reply(response: Any) -> list[Any]:
    if has(response, "choices"):
        return [choice["message"] for choice in response["choices"][:1]]
    if has(response, "output"):
        return list(response["output"])
    return [response] if has(response, "role") else []
