"""Run records of every kind, made by the real calls over a scripted verifier."""

import random

import finegrade
from finegrade.evaluation import Plan, judge_tasks, summarise
from finegrade.tasks import Task
from finegrade.testing import ScriptedVerifier
from finegrade.verifier import Options
from finegrade.verifier.record import failure_record, to_record


def quality(text):
    return random.Random(text).random()


def every_kind(text="Add two numbers.", evidence=True):
    """By name. `text` is in every place where a user's words can be."""
    options = {"model": ScriptedVerifier(quality), "criteria": {text: text, "Style": "Is it neat?"}}
    answers = [f"{text} {letter}" for letter in "abcd"]
    samples = iter(answers)
    results = {
        "selection": finegrade.select(text, answers, strategy="round-robin", **options),
        "score": finegrade.score(text, answers[0], **options),
        "comparison": finegrade.compare(text, *answers[:2], **options),
        "progress": finegrade.track(text, answers, **options),
        "best-of": finegrade.best_of(text, generator=lambda _: next(samples), n=3, **options),
    }
    records = {name: to_record(result, evidence) for name, result in results.items()}
    records["selection"] |= {"sources": [text] * 4, "warnings": [text]}
    records["failure"] = failure_record(finegrade.VerifierError(text))
    return {name: {"id": f"{name} {text}"} | record for name, record in records.items()}


def evaluation(count, vary=(), baselines_only=False):
    """A record for each task, then the evaluation."""
    rng, tasks = random.Random(0), []
    for number in range(count):
        answers = tuple(f"Task {number}, try {i}{'.' * rng.randrange(9)} A: {i}" for i in range(4))
        labels = tuple(float(quality(answer) + rng.gauss(0, 0.3) > 0.5) for answer in answers)
        tasks.append(Task(f"task-{number}", f"Problem {number}", answers, labels, tuple("wxyz")))
    options = Options(model=ScriptedVerifier(quality, slot_bias=0.02))
    records = list(judge_tasks(tasks, Plan(options, vary, False, baselines_only, evidence=True)))
    return [*records, summarise(records)]
