"""The public calls."""

from finegrade.verifier.candidates import Candidate
from finegrade.verifier.options import Options
from finegrade.verifier.results import Comparison, Reading, Result, Score, Selection
from finegrade.verifier.verifier import Verifier

__all__ = [
    "Candidate",
    "Comparison",
    "Options",
    "Reading",
    "Result",
    "Score",
    "Selection",
    "Verifier",
]
