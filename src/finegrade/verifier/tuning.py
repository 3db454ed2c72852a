"""How the embedded default is asked about one candidate, and the calibration that it ships with.

The model says "right" far too readily, and by a different margin for each question. So each cue has
a bias, in log-odds, that is taken off its reading. docs/results.md tells how they were chosen.
"""

from dataclasses import replace

from finegrade.backends.local import DEFAULT_MODEL
from finegrade.prompts import Cue
from finegrade.rubrics import Criterion, load_rubric
from finegrade.scales import DIGITS, YES_NO, load_scale
from finegrade.verifier.briefing import Briefing

MODEL = f"local:{DEFAULT_MODEL}"
# Users' calibrations hold these names, so each changes whenever its questions or biases do.
NAME, BRIEFED = "cues 1", "cues 1 after briefing 1"

_NO_YES = load_scale({"No": 1, "Yes": 0})
_ZERO = load_scale({str(count): float(count == 0) for count in range(10)})
_CHECK, _SCORE = "Check the candidate.", "Score (0-9): "
_CRITERION = 'Criterion to check: "{criterion}"\n'

# The general criterion is put as questions: shown as a statement, the model tends to believe it.
_GENERAL = (
    Cue("Is the candidate correct? Answer yes or no.", YES_NO, bias=5.9),
    Cue("Does the candidate make any mistake? Answer yes or no.", _NO_YES, bias=3.2),
    Cue(_CHECK, _ZERO, "Number of errors: ", bias=-0.2),
    Cue(_CHECK, DIGITS, _SCORE, bias=3.5),
)
_OUTSIDE_MATHS = tuple(replace(cue, bias=cue.bias - 1.5) for cue in _GENERAL)
# Beside its own answer, the others count for little: they fail any answer that shows no working.
_SOLVED = (
    Cue('The reference answer is "{answer}". ' + _GENERAL[0].ask, YES_NO, bias=-4.0),
    *(replace(cue, trust=1 / 3) for cue in _GENERAL[1:]),
)
_ANY = (
    Cue(
        _CRITERION + "Does the candidate fail this criterion? Answer yes or no.", _NO_YES, bias=1.7
    ),
    Cue(_CRITERION + _CHECK, DIGITS, _SCORE, bias=3.1),
)


def cues(criterion: Criterion, briefing: Briefing) -> tuple[Cue, ...]:
    if not is_general(criterion):
        return _ANY
    if not briefing.maths:
        return _OUTSIDE_MATHS
    return _SOLVED if briefing.answer else _GENERAL


def is_general(criterion: Criterion) -> bool:
    """Whether this is the criterion that the biases were fitted and checked on."""
    return criterion.description == load_rubric("general").criteria[0].description
