"""A dry run: what a call would cost, found by playing it out with no request sent."""

import random
from collections import Counter
from dataclasses import replace
from typing import Self

from finegrade.content import estimate_tokens, prefix_keys
from finegrade.prompts import Question
from finegrade.selection.protocol import Ask
from finegrade.usage import Tally, Usage
from finegrade.verifier.briefing import IS_MATHS, Briefing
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
        self._sent: Counter[int] = Counter()

    def turned_to(self, case: Case) -> Self:
        other = super().turned_to(case)
        other._sent = self._sent
        return other

    async def _brief(self, member: Member, task: Question) -> Briefing:
        self._bill(member, replace(task, cue=IS_MATHS))
        return Briefing(maths=False)

    async def _read(self, member: Member, ask: Ask, question: Question) -> Reading:
        self._bill(member, question)
        scores = tuple(self._noise.uniform(0.3, 0.7) for _ in ask.slots)
        about = (ask.slots, question.criterion.name, ask.repeat, member.name)
        return Reading(*about, question.parts, scores)

    def _bill(self, member: Member, question: Question) -> None:
        profile, reader = member.profile, member.reader
        calls = 1 if profile.logprobs or reader.scorer is not reader.line else reader.samples
        if not question.reasoning and profile.prefill:
            calls *= len(question.tags)
        whole = estimate_tokens(question.parts)
        prompt = min(whole, profile.context or whole)
        for _ in range(calls):
            cached = max(0, prompt - whole + self._send(member, question))
            output = USUAL_ANALYSIS_TOKENS if question.reasoning else 1
            usage = Usage(1, input_tokens=prompt, cached_input_tokens=cached, output_tokens=output)
            self.tally.add(replace(usage, dollars=profile.price(usage) if profile.price else None))

    def _send(self, member: Member, question: Question) -> int:
        """Count each prefix of the prompt as sent. Gives the tokens that were cached by then."""
        parts = (question.system, *question.shared)
        keys = list(prefix_keys(member.name, parts))
        warm = sum(self._sent[key] >= max(1, member.profile.warmups) for key in keys)
        self._sent.update(keys)
        return estimate_tokens(parts[:warm])
