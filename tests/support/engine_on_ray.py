"""Scores a few tasks with the embedded engine on Ray, then in this process, and prints both."""

import json
import os

from finegrade import Verifier
from finegrade.backends.local import backend
from finegrade.cluster import spread
from finegrade.verifier import Options
from finegrade.verifier.setup import Setup

OPTIONS = Options(model="local:HuggingFaceTB/SmolLM2-135M-Instruct", scale="yes/no")


def score(options, answers):
    for answer in answers:
        value = Verifier(model=options.model, scale=options.scale).score("2 + 2?", answer).value
        loads = backend._worker.cache_info().misses
        yield {"value": value, "process": os.getpid(), "loads": loads}


if __name__ == "__main__":
    answers = list("345678")
    print(json.dumps([[*spread(score, answers, [Setup(OPTIONS)])], [*score(OPTIONS, answers)]]))
