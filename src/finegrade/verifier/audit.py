"""A second model's check of a selection, for when the verifier may favour its own answers."""

import random
from dataclasses import replace
from statistics import fmean

from finegrade.errors import UnjudgedError
from finegrade.verifier import choosing
from finegrade.verifier.candidates import Case
from finegrade.verifier.judge import Judge, log_once
from finegrade.verifier.results import Audit, Selection

SAMPLE = 3  # the pick and two others


async def select(judge: Judge) -> Selection:
    """Choose, then have the auditor, if there is one, choose again among a sample."""
    chosen = await choosing.select(judge)
    options, contents = judge.setup.options, judge.case.candidates
    read = {contents[i]: i for i in reversed(chosen.ranking) if chosen.rewards[i] is not None}
    others = sorted(set(read.values()) - {chosen.index})
    if options.auditor is None or not others:
        return chosen
    sample = [chosen.index, *random.Random(options.seed).sample(others, len(others))][:SAMPLE]
    case = Case(judge.case.problem, [contents[i] for i in sample], sample)
    auditor = await type(judge).open(judge.setup.with_model(options.auditor), case, judge.tally)
    audit, warnings = None, []
    try:
        second = await choosing.select(auditor)
    except UnjudgedError as error:
        warnings.append(f"There is no audit: {error}")
    else:
        rewards = {i: r for i, r in zip(sample, second.rewards, strict=True) if r is not None}
        gap = fmean((chosen.rewards[i] or 0) - reward for i, reward in rewards.items())
        audit = Audit(second.model, second.best, rewards, gap)
        if audit.index != chosen.index:
            warnings.append(f"The auditor, {audit.model}, prefers candidate {audit.index}.")
    for warning in warnings:
        log_once(warning)
    usage = judge.tally.total
    return replace(chosen, audit=audit, usage=usage, warnings=chosen.warnings + warnings)
