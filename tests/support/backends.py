"""Requests, and a way to send them, for tests of remote back ends."""

import math

from finegrade.backends import Request
from finegrade.errors import AdaptedError

KEY = "sk-secret-0123456789"
LABELS = ("A", "B", "C")
SHARED = ("<task>\n", "Add 2 and 2.", "\n</task>\n", "It is 4.")
DIRECT = Request("Be strict.", SHARED, "\nScore it.", 3, prefill="<score>", labels=LABELS)
REASONED = Request("Be strict.", SHARED, "\nScore it.", 4096, labels=LABELS, reasoning=True)


async def settle(backend, request, most=12):
    """Send again for as long as the back end adapts, as the scheduler does."""
    for _ in range(most):
        try:
            return await backend.complete(request)
        except AdaptedError:
            continue
    raise AssertionError("the back end never stopped adapting")


def shares(reply):
    """The probabilities at the first label that the model wrote."""
    token = next(token for token in reply.tokens if token.text.strip() in LABELS)
    return {text.strip(): math.exp(logprob) for text, logprob in token.alternatives}
