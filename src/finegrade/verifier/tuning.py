"""How the embedded default is asked about one candidate, and the calibration that it ships with.

The model says "right" far too readily, and by a different margin for each question. So each cue has
a bias, in log-odds, that is taken off its reading. docs/results.md tells how they were chosen.
"""

from finegrade.backends.local import DEFAULT_MODEL
from finegrade.prompts import Cue
from finegrade.rubrics import Criterion, load_rubric
from finegrade.scales import DIGITS, YES_NO, load_scale, logit, sigmoid

MODEL = f"local:{DEFAULT_MODEL}"
NAME = "cues 1"  # saved in users' calibrations, so it changes whenever a cue or a bias does

_NO_YES = load_scale({"No": 1, "Yes": 0})
_ZERO = load_scale({str(count): float(count == 0) for count in range(10)})
_CHECK, _SCORE = "Check the candidate.", "Score (0-9): "
_CRITERION = 'Criterion to check: "{criterion}"\n'

# The general criterion is put as questions: shown as a statement, the model tends to believe it.
_GENERAL = {
    Cue("Is the candidate correct? Answer yes or no.", YES_NO): 5.9,
    Cue("Does the candidate make any mistake? Answer yes or no.", _NO_YES): 3.2,
    Cue(_CHECK, _ZERO, "Number of errors: "): -0.2,
    Cue(_CHECK, DIGITS, _SCORE): 3.5,
}
_ANY = {
    Cue(_CRITERION + "Does the candidate fail this criterion? Answer yes or no.", _NO_YES): 1.7,
    Cue(_CRITERION + _CHECK, DIGITS, _SCORE): 3.1,
}
_BIASES = _GENERAL | _ANY


def cues(criterion: Criterion) -> list[Cue]:
    return list(_GENERAL if is_general(criterion) else _ANY)


def chance(cue: Cue, value: float) -> float:
    """A reading without its bias: on maths, 0.5 is about as likely right as wrong."""
    return sigmoid(logit(value) - _BIASES[cue])


def is_general(criterion: Criterion) -> bool:
    """Whether this is the criterion that the biases were fitted and checked on."""
    return criterion.description == load_rubric("general").criteria[0].description
