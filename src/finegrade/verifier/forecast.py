"""A dry run: what a call would cost, found by playing it out with no request sent."""

import random
from dataclasses import replace

from finegrade.content import estimate_tokens
from finegrade.prompts import Question
from finegrade.selection.protocol import Ask
from finegrade.usage import Tally, Usage
from finegrade.verifier.candidates import Case
from finegrade.verifier.choosing import USUAL_ANALYSIS_TOKENS
from finegrade.verifier.judge import Judge, Member
from finegrade.verifier.results import Reading
from finegrade.verifier.setup import Setup


class Rehearsal(Judge):
    """Bills each reading and answers it with noise. Candidates that close cost the most."""

    def __init__(self, setup: Setup, case: Case, members: list[Member], tally: Tally) -> None:
        super().__init__(setup, case, members, tally)
        self._noise = random.Random(0)
        self._sent: dict[tuple[str, tuple[int, ...]], int] = {}

    async def _read(self, member: Member, ask: Ask, question: Question) -> Reading:
        self._bill(member, ask, question)
        scores = tuple(self._noise.uniform(0.3, 0.7) for _ in ask.slots)
        return Reading(ask.slots, question.criterion.name, ask.repeat, member.name, (), scores)

    def _bill(self, member: Member, ask: Ask, question: Question) -> None:
        profile, reader = member.profile, member.reader
        calls = 1 if profile.logprobs or reader.scorer is not reader.line else reader.samples
        if not question.reasoning and profile.prefill:
            calls *= len(question.tags)
        for _ in range(calls):
            prompt = min(estimate_tokens(question.parts), profile.context or 2**31)
            cached = 0
            for depth in range(len(ask.slots) + 1):
                prefix = (member.name, ask.slots[:depth])
                if self._sent.get(prefix, 0) >= max(1, profile.warmups):
                    contents = ((question.system,), question.problem, *question.candidates[:depth])
                    cached = min(prompt, sum(map(estimate_tokens, contents)))
                self._sent[prefix] = self._sent.get(prefix, 0) + 1
            output = USUAL_ANALYSIS_TOKENS if question.reasoning else 1
            usage = Usage(1, input_tokens=prompt, cached_input_tokens=cached, output_tokens=output)
            self.tally.add(replace(usage, dollars=profile.price(usage) if profile.price else None))
