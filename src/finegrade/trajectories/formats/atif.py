"""ATIF, the Agent Trajectory Interchange Format, bare or wrapped with its trial's reward."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from finegrade.content import Image
from finegrade.trajectories import tools
from finegrade.trajectories.documents import has, read_beside, read_bytes, records_with
from finegrade.trajectories.messages import flatten, kind_of
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block
from finegrade.trajectories.transcript import Transcript


def matches(data: Any) -> bool:
    return _is_atif(data) or (
        has(data, "trajectory") and (_is_atif(data["trajectory"]) or "trial_name" in data)
    )


def read(data: Any, path: Path | None) -> Iterator[Trajectory]:
    transcript = Transcript(harness=True)
    add_steps(transcript, data.get("trajectory", data) or {"steps": []}, path)
    source = str(data.get("trial_name") or "")
    yield transcript.finish(data.get("reward"), data.get("task_name"), source)


def add_steps(transcript: Transcript, data: Any, path: Path | None) -> None:
    """Add a trajectory's steps, and those of the files beside it that continue it."""
    seen = {path and path.resolve()}
    while True:
        continues = transcript.started
        for step in data["steps"]:
            if not (continues and step.get("is_copied_context")):
                turn = object() if kind_of(step["source"]) == "agent" else None
                transcript.add(_blocks(step, path), turn)
        following = _beside(path, data.get("continued_trajectory_ref"))
        if following is None or following in seen:
            return
        seen.add(following)
        data = read_beside(following)


def _is_atif(data: Any) -> bool:
    return has(data, "steps") and (
        has(data, "schema_version", "agent") or records_with(data["steps"], "source", "message")
    )


def _blocks(step: Any, path: Path | None) -> Iterator[Block]:
    yield Block("thinking", step.get("reasoning_content") or "")
    text, images = _content(step.get("message"), path)
    yield Block(kind_of(step["source"]), text, images=images)
    calls = [_call(call) for call in step.get("tool_calls") or ()]
    results = [
        tools.result(*_content(result["content"], path), result.get("source_call_id"))
        for result in (step.get("observation") or {}).get("results") or ()
        if result.get("content") is not None
    ]
    if len(calls) == len(results) and not any(block.call_id for block in calls + results):
        yield from (block for pair in zip(calls, results, strict=True) for block in pair)
    else:
        yield from calls + results


def _call(call: Any) -> Block:
    name, arguments = call.get("function_name") or call.get("tool_name"), call.get("arguments")
    if has(arguments, "keystrokes") and len(arguments) == 1:
        # Converted runs write the arguments of other tools here, as "[name] {...}".
        typed = str(arguments["keystrokes"])
        arguments = (
            typed.removeprefix(f"[{name}] ") if typed.startswith(f"[{name}] ") else arguments
        )
    return tools.call(name, arguments, call.get("tool_call_id"))


def _content(content: Any, path: Path | None) -> tuple[str, tuple[Image, ...]]:
    parts = content if isinstance(content, list) else [content or ""]
    return flatten([_with_image(part, path) for part in parts])


def _with_image(part: Any, path: Path | None) -> Any:
    if not (has(part, "type", "source") and part["type"] == "image"):
        return part
    name = part["source"].get("path", "")
    if name.startswith("data:"):
        return {"type": "image", "image": name}
    file = _beside(path, name)
    return Image(read_bytes(file), part["source"]["media_type"]) if file else part


def _beside(path: Path | None, name: str | None) -> Path | None:
    """A file that the log names. It is read only from the log's own folder or below."""
    if path is None or not name or "://" in name:
        return None
    file = (path.parent / name).resolve()
    return file if file.is_relative_to(path.parent.resolve()) and file.is_file() else None
