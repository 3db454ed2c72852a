"""The words that a verifier is sent."""

from finegrade.prompts.cue import Cue
from finegrade.prompts.question import WORDINGS, Question

__all__ = ["WORDINGS", "Cue", "Question"]
