"""Criteria: what a verifier is asked to look for."""

from finegrade.rubrics.loading import BUILTIN_RUBRICS, CriteriaLike, load_rubric
from finegrade.rubrics.rubric import Criterion, Rubric

__all__ = ["BUILTIN_RUBRICS", "CriteriaLike", "Criterion", "Rubric", "load_rubric"]
