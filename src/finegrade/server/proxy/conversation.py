"""What the verifier is shown: the conversation as its task, each next action as a candidate."""

import hashlib
import re
from dataclasses import dataclass, replace

from finegrade.content import Content, text_of
from finegrade.errors import InputError
from finegrade.rubrics import Criterion
from finegrade.server.payloads import Json, encode
from finegrade.trajectories import Step, fit, parse_trajectory
from finegrade.trajectories.messages import blocks_of, flatten
from finegrade.trajectories.render import joined
from finegrade.usage import Tally
from finegrade.verifier import Selection, audit
from finegrade.verifier.candidates import Case
from finegrade.verifier.judge import Judge
from finegrade.verifier.setup import Setup

NEXT_ACTION = Criterion(
    "Next action",
    "The candidate is the assistant's next turn in the conversation. It is correct, follows the "
    "instructions, and is the step that best advances the user's latest request, given the "
    "results so far. A tool call has valid arguments and does no needless harm. A final answer "
    "claims only what the conversation supports.",
)
# Code takes about 3.3 characters a token, so this leaves two fifths for candidates and analysis.
_CHARS_PER_CONTEXT_TOKEN = 2
# Claude Code puts these ahead of the user's words, so all of its requests would have one title.
_REMINDERS = re.compile(r"\A(?:\s*<system-reminder>.*?</system-reminder>)+", re.DOTALL)


@dataclass(frozen=True)
class Conversation:
    opening: str  # the tools, the system prompt and the first request
    steps: Content
    turn: int
    title: str
    id: str  # the same for requests that open alike

    @classmethod
    def read(cls, body: Json) -> "Conversation":
        run = parse_trajectory({"system": body.get("system"), "messages": body.get("messages")})
        asked = [m.get("content") for m in body["messages"] if m.get("role") == "user"]
        first = flatten(asked[:1] and asked[0])[0]
        tools = body.get("tools") or body.get("functions")
        listed = f"The assistant's tools: {encode(tools).decode()}\n\n" if tools else ""
        return cls(
            f"{listed}{run.problem}\n\n",
            run.content,
            1 + sum(message.get("role") == "assistant" for message in body["messages"]),
            _REMINDERS.sub("", first).strip() or first,
            hashlib.blake2b(encode(first), digest_size=6).hexdigest(),
        )

    def fitted(self, context: int | None) -> tuple[Content, int]:
        """The conversation within its share of a context, and how many characters that cut."""
        if context is None:
            return (self.opening, *self.steps), 0
        room = context * _CHARS_PER_CONTEXT_TOKEN
        opening, cut = fit((self.opening,), max(room // 3, room - len(text_of(self.steps))))
        steps, more = fit(self.steps, room - len(text_of(opening)))
        return (*opening, *steps), cut + more


def action_of(message: Json) -> Content:
    """What a reply says and calls. Without thinking and ids, equal actions are equal text."""
    blocks = tuple(
        block
        for block in blocks_of(message | {"role": "assistant"})
        if block.kind == "call" or (block.kind != "thinking" and (block.text or block.images))
    )
    return joined(part for line in Step(blocks).lines() for part in (line, "\n"))


async def choose(
    setup: Setup, conversation: Conversation, actions: list[Content], tally: Tally
) -> Selection:
    """The best action. `tally` gets what was spent, also when this fails or is cancelled."""
    judge = await Judge.open(setup, Case((), actions, actions), tally)
    contexts = [member.profile.context for member in judge.members]
    problem, cut = conversation.fitted(min(filter(None, contexts), default=None))
    notes = [f"{cut:,} characters were cut from the conversation to fit."] if cut else []
    judge.case = replace(judge.case, problem=problem)
    try:
        selection = await audit.select(judge)
    except InputError:
        if all(isinstance(part, str) for part in problem):
            raise
        # One screenshot would otherwise leave the rest of a conversation unverified.
        notes.append("The verifier could not take the conversation's images.")
        judge.case = replace(judge.case, problem=(text_of(problem),))
        selection = await audit.select(judge)
    return replace(selection, warnings=[*selection.warnings, *notes])
