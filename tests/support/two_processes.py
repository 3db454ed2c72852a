"""One of two processes that share a batch, in which the second group lies across both."""

import json
import sys
from datetime import timedelta

from finegrade import VerifierError
from finegrade.integrations.trl import group_reward
from finegrade.testing import ScriptedVerifier

PROMPTS = [*"PPPPQQQQRRRR"]
COMPLETIONS = [f"0.{digit}" for digit in "319512897364"]

if __name__ == "__main__":
    from torch import distributed

    rank, store = int(sys.argv[1]), sys.argv[2]
    distributed.init_process_group("gloo", f"file://{store}", timedelta(minutes=3), 2, rank)
    model, own = ScriptedVerifier(float), slice(6 * rank, 6 * rank + 6)
    reward = group_reward(model=model)
    report = {"rewards": reward(PROMPTS[own], COMPLETIONS[own]), "calls": len(model.requests)}
    try:
        reward(["P"], [["not a message"] if rank else "0.5"])
    except VerifierError as error:
        report["error"] = str(error)
    print(json.dumps(report))
    distributed.destroy_process_group()
