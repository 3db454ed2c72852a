"""Fine-grained rewards from the probabilities of a language model's score tokens."""

from finegrade.errors import InputError, SetupError, UnchosenError, UnjudgedError, VerifierError
from finegrade.rubrics import Criterion, Rubric
from finegrade.scheduler import Budget
from finegrade.trajectories import Trajectory, load_trajectory
from finegrade.usage import USAGE, Price, Usage, token_usage
from finegrade.verifier import (
    BestOf,
    Candidate,
    Comparison,
    Progress,
    ProgressTracker,
    Reading,
    Score,
    Selection,
    StopRule,
    Verifier,
)
from finegrade.verifier.record import to_record
from finegrade.verifier.shortcuts import (
    abest_of,
    acompare,
    aestimate,
    ascore,
    aselect,
    aselect_many,
    atrack,
    best_of,
    compare,
    estimate,
    score,
    select,
    select_many,
    track,
)

__all__ = [
    "USAGE",
    "BestOf",
    "Budget",
    "Candidate",
    "Comparison",
    "Criterion",
    "InputError",
    "Price",
    "Progress",
    "ProgressTracker",
    "Reading",
    "Rubric",
    "Score",
    "Selection",
    "SetupError",
    "StopRule",
    "Trajectory",
    "UnchosenError",
    "UnjudgedError",
    "Usage",
    "Verifier",
    "VerifierError",
    "abest_of",
    "acompare",
    "aestimate",
    "ascore",
    "aselect",
    "aselect_many",
    "atrack",
    "best_of",
    "compare",
    "estimate",
    "load_trajectory",
    "score",
    "select",
    "select_many",
    "to_record",
    "token_usage",
    "track",
]
