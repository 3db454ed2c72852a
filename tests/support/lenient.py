"""A script in the default model's place."""

from finegrade.backends.protocol import Reply
from finegrade.content import text_of
from finegrade.testing import ScriptedVerifier
from finegrade.testing.scripted import label_token
from finegrade.usage import Usage
from finegrade.verifier import tuning


class Lenient(ScriptedVerifier):
    """A candidate is worth the number that it ends with.

    `answers` may change a cue's labels, by its prefill. A task with `+` is maths, and one with `?`
    asks for a number. It writes `solution`, and agrees with candidates that start with 4.
    """

    def __init__(self, solution=None, context=None, **answers):
        super().__init__(float, name=tuning.MODEL, embedded=True, exact=True, context=context)
        self.solution, self.answers = solution or Reply("2 + 2 = 4\nAnswer: 4"), answers

    async def complete(self, request):
        if request.prefill.startswith("<"):
            return await super().complete(request)
        self.requests.append(request)
        if not request.labels:
            if isinstance(self.solution, Exception):
                raise self.solution
            return self.solution
        labels = request.labels[:2] if request.labels[0] == "0" else request.labels
        token = label_token(self._quality(request), self.answers.get(request.prefill[:5], labels))
        return Reply(token.text, [token], usage=Usage(input_tokens=10))

    def _quality(self, request):
        shown = text_of(request.shared)
        if "<candidate>" not in shown:
            return 0.99 if ("+" if "maths" in request.question else "?") in shown else 0.01
        candidate = shown.rpartition("\n")[2].split()
        if "reference answer" in request.question:
            return 0.9999 if candidate[0] == "4" else 0.0001
        return float(candidate[-1])
