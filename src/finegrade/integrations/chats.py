"""The prompts and completions of other frameworks, as strings or messages, made ready to judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from finegrade.content import Content, Image
from finegrade.errors import InputError
from finegrade.media import load_images
from finegrade.trajectories import parse_trajectory
from finegrade.trajectories.messages import plain

Chat = str | Sequence[Any]


@dataclass(frozen=True)
class Prompt:
    """All that the policy was given. Equal prompts compare and hash as equal."""

    text: str
    images: tuple[Image, ...] = ()


def read_prompt(prompt: Chat, reference: object = None) -> Prompt:
    """A prompt, with its earlier turns and its images, and the reference answer if there is one."""
    known = "" if reference is None else str(reference).strip()
    ending = f"\n\nReference answer, which the candidate has not seen:\n{known}" if known else ""
    if isinstance(prompt, str):
        return Prompt(prompt + ending)
    run = parse_trajectory(_messages(prompt))
    turns = f"\n\nThe conversation so far:\n{run}" if run.steps else ""
    images = tuple(part for part in run.content if isinstance(part, Image))
    return Prompt(run.problem + turns + ending, images)


def read_completion(completion: Chat) -> Content:
    """A lone reply is its text. With reasoning, tools or more turns, it is shown as a run."""
    if isinstance(completion, str):
        return (completion,)
    messages = _messages(completion)
    if not messages:
        return ("",)
    run = parse_trajectory(messages)
    blocks = [block for step in run.steps for block in step.blocks]
    if all(block.kind == "agent" and not block.images for block in blocks):
        return ("\n".join(block.text for block in blocks),)
    return run.content


def _messages(chat: Any) -> list[Any]:
    messages = [plain(message) for message in chat] if hasattr(chat, "__iter__") else [chat]
    if not all(isinstance(message, Mapping) and "role" in message for message in messages):
        raise InputError(f"Give text or a list of messages with roles, not {chat!r:.200}.")
    return [{**message, "content": _encoded(message.get("content"))} for message in messages]


def _encoded(content: Any) -> Any:
    """TRL puts PIL images in messages. A string there is never opened as a path or a URL."""
    if not isinstance(content, list):
        return content
    parts: list[Any] = []
    for part in content:
        picture = part.get("image") if isinstance(part, Mapping) else None
        parts += [part] if isinstance(picture, str | None) else load_images(picture)
    return parts
