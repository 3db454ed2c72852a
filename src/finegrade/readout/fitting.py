"""Sends a question, and cuts its candidates down when the model's context cannot hold them."""

import math
import re
from dataclasses import dataclass, replace

from finegrade.backends.protocol import Reply, Request
from finegrade.content import CHARS_PER_TOKEN, text_of
from finegrade.errors import ContextError
from finegrade.prompts import Question
from finegrade.readout.growing import fit_growing
from finegrade.scheduler import Line
from finegrade.trajectories import fit

MIN_CHARS = 200  # of a candidate; with less there is nothing to judge
_STEP = 0.9  # caps are powers of this, so that readings of one pair still share their prefix
_MOST_CHARS_PER_TOKEN = 6
_UNSPACED_WORD = re.compile("[\u0e00-\u0eff\u3040-\u9fff]{4}")  # Thai, Lao, Japanese, Chinese


def fitted(question: Question, cap: int | None) -> tuple[Question, int]:
    """The question with no candidate above `cap` characters, and how many were cut."""
    if cap is None:
        return question, 0
    cut = fit_growing if question.growing else fit
    candidates, cuts = zip(*(cut(content, cap) for content in question.candidates), strict=True)
    return replace(question, candidates=candidates), sum(cuts)


@dataclass
class Fitter:
    """Remembers how many characters the model took, so that later prompts fit the first time."""

    line: Line
    room: float = math.inf
    cut_at: float = math.inf  # the tokens that the server read of a prompt that it cut silently

    async def send(self, question: Question, request: Request) -> tuple[Reply, int | None]:
        """Send `request` with the question's words in it. Also gives the cap that it needed."""
        if context := (await self.line.profile()).context:
            self.room = min(self.room, context * _MOST_CHARS_PER_TOKEN)
        while True:
            cap = self._cap(question)
            shown, _ = fitted(question, cap)
            request = replace(
                request, system=shown.system, shared=shown.shared, question=shown.tail
            )
            try:
                reply = await self.line.send(request)
                self._check_whole(request, reply)
            except ContextError as error:
                kept = 0.7
                if error.limit and error.used:
                    kept = min(_STEP, max(0.05, (error.limit - request.max_tokens) / error.used))
                self.room = min(self.room, len(text_of(shown.parts)) * kept)
            else:
                return reply, cap

    def _cap(self, question: Question) -> int | None:
        """Both sides of a pair get the same cap, and the task is never cut."""
        size = len(text_of(question.parts))
        if size <= self.room:
            return None
        lengths = [len(text_of(content)) for content in question.candidates]
        free = self.room - size + sum(lengths)
        cap = max(free / len(lengths), free - min(lengths)) if lengths else 0
        if cap < MIN_CHARS:
            raise ContextError(
                "the task, its images and the criterion fill the model's context, with no room "
                "for a candidate. Use a model with a longer context"
            )
        return int(_STEP ** math.ceil(math.log(cap, _STEP)))

    def _check_whole(self, request: Request, reply: Reply) -> None:
        """Some servers drop the start of a long prompt, and only their token count shows it."""
        read, text = reply.usage.input_tokens, text_of(request.parts)
        if 256 <= read < len(text) / _MOST_CHARS_PER_TOKEN and read < 0.8 * _words(text):
            self.cut_at = read
            self.room = min(self.room, read * CHARS_PER_TOKEN)
        if read >= 0.98 * self.cut_at:  # a smaller cut shows only as the same count again
            raise ContextError(f"the server read only {read} tokens of the prompt")


def _words(text: str) -> int:
    return len(text.split()) + len(_UNSPACED_WORD.findall(text))
