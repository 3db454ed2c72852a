"""One pass at a question: the requests that take a model from the prompt to its verdict."""

from dataclasses import dataclass, replace

from finegrade.backends.protocol import Reply, Request
from finegrade.errors import UnreadableError
from finegrade.prompts import Question
from finegrade.prompts.quoting import holds_verdict
from finegrade.readout.fitting import Fitter
from finegrade.readout.tags import Mark, missed_space, read_next, read_tags, without_verdict
from finegrade.scheduler import Line

ATTEMPTS = 3
ANALYSIS_TOKENS, EMBEDDED_ANALYSIS_TOKENS = 4096, 512
_LABEL_TOKENS, _TAG_TOKENS = 3, 24  # a label may follow a lone space; a tag is written whole


@dataclass(frozen=True)
class Draw:
    marks: list[Mark]
    readout: str
    reasoning: str = ""
    cap: int | None = None

    @property
    def has_probabilities(self) -> bool:
        return all(mark.masses for mark in self.marks)


class Drawer:
    """`writer` writes any analysis, and `scorer` gives the scores. Most often they are one."""

    def __init__(self, writer: Line, scorer: Line) -> None:
        self._writer = Fitter(writer)
        self._scorer = self._writer if scorer is writer else Fitter(scorer)

    async def draw(self, question: Question, seed: int) -> Draw:
        """Each new attempt gives an analysis more room, and relies less on a prefill."""
        attempt = 0
        while True:
            try:
                if question.reasoning:
                    return await self._reasoned(question, seed, attempt)
                return await self._direct(question, seed, attempt < ATTEMPTS - 1, not attempt)
            except UnreadableError:
                attempt += 1
                if attempt == ATTEMPTS or (await self._scorer.line.profile()).embedded:
                    raise

    async def _reasoned(self, question: Question, seed: int, attempt: int) -> Draw:
        profile = await self._writer.line.profile()
        room = (EMBEDDED_ANALYSIS_TOKENS if profile.embedded else ANALYSIS_TOKENS) * 2**attempt
        if profile.context:
            room = min(room, profile.context // 4)
        two_stage = self._scorer is not self._writer
        inline = not (two_stage or profile.exact)
        labels = question.scale.labels if inline else ()
        request = Request("", (), "", room, labels=labels, reasoning=True, seed=seed)
        reply, cap = await self._writer.send(question, request)
        _check_allowed(reply)
        reasoning = "\n\n".join(filter(None, [reply.thinking, reply.text]))
        finished = inline and reply.finish == "stop"
        marks = read_tags(reply, question.tags, question.scale) if finished else []
        if marks and not _may_be_quoted(marks, question):
            return Draw(marks, reply.readout or "logprobs", reasoning, cap)
        analysis = without_verdict(reply.text, question.tags)
        if inline and not (analysis or marks):
            raise _no_verdict(reply, room)
        finishing = replace(question, reasoning=False, analysis=analysis)
        # Where a prefill may be ignored, one plain request is the surer way to a whole verdict.
        prefill = not (inline and profile.prefill is None and not attempt)
        try:
            draw = await self._direct(finishing, seed, prefill)
        except UnreadableError as error:
            raise (_no_verdict(reply, room) if inline else error) from None
        cap = min(filter(None, [cap, draw.cap]), default=None)
        return Draw(draw.marks, "two-stage" if two_stage else draw.readout, reasoning, cap)

    async def _direct(
        self, question: Question, seed: int, prefill: bool, trust: bool = True
    ) -> Draw:
        """Open each tag for the model in turn, or let it write them where that cannot be done."""
        marks: list[Mark] = []
        verdict, scale = "", question.scale
        while tags := question.tags[len(marks) :]:
            profile = await self._scorer.line.profile()
            prefilled = profile.exact or (prefill and profile.prefill is not False)
            trusted = profile.exact or (prefilled and trust and profile.prefill is True)
            opened = question.cue.opening if question.cue else f"{verdict}<{tags[0]}>"
            room = _LABEL_TOKENS if trusted else _TAG_TOKENS * len(question.tags)
            request = Request("", (), "", room, opened * prefilled, scale.labels, seed=seed)
            reply, cap = await self._scorer.send(question, request)
            if trusted and missed_space(reply, scale):
                reply, cap = await self._scorer.send(
                    question, replace(request, prefill=f"{opened} ")
                )
            _check_allowed(reply)
            wrote_tags = f"<{tags[0]}>" in reply.text
            if trusted and not wrote_tags:
                new = [read_next(reply, scale, profile.exact)]
            else:
                new = read_tags(reply, tags, scale, opened)
                new = new or (read_tags(reply, tags[:1], scale, opened) if prefilled else [])
            if not new:
                raise _no_verdict(reply, room)
            # With no analysis before it, a sampled label is only noise around the likeliest one.
            marks += [replace(mark, written=None) if mark.masses else mark for mark in new]
            label = marks[-1].written or scale.distribution(marks[-1].masses or {}).label
            verdict = f"{opened} {label} </{tags[0]}>\n"
        readout = "prefill" if prefilled and not wrote_tags else "logprobs"
        return Draw(marks, reply.readout or readout, cap=cap)


def _may_be_quoted(marks: list[Mark], question: Question) -> bool:
    written = zip(question.tags, marks, strict=True)
    return any(holds_verdict(question.shared, tag, mark.written or "") for tag, mark in written)


def _check_allowed(reply: Reply) -> None:
    if reply.finish == "blocked":
        raise UnreadableError("the provider blocked the reply, or the model refused")


def _no_verdict(reply: Reply, room: int) -> UnreadableError:
    if reply.finish == "length":
        return UnreadableError(f"the reply was cut off at {room} tokens, before its score")
    return UnreadableError("the reply ended without a score")
