"""What a verifier gains on labelled tasks, over doing nothing, and at what cost."""

from finegrade.evaluation.judging import estimate_tasks, judge_tasks
from finegrade.evaluation.plan import Plan
from finegrade.evaluation.summary import summarise

__all__ = ["Plan", "estimate_tasks", "judge_tasks", "summarise"]
