"""The public calls."""

from finegrade.verifier.candidates import Candidate
from finegrade.verifier.generation import BestOf
from finegrade.verifier.options import Options
from finegrade.verifier.progress import Progress
from finegrade.verifier.results import Comparison, Reading, Result, Score, Selection
from finegrade.verifier.stopping import StopRule
from finegrade.verifier.tracker import ProgressTracker
from finegrade.verifier.verifier import Verifier

__all__ = [
    "BestOf",
    "Candidate",
    "Comparison",
    "Options",
    "Progress",
    "ProgressTracker",
    "Reading",
    "Result",
    "Score",
    "Selection",
    "StopRule",
    "Verifier",
]
