"""A score as a test's assertion."""

from typing import Any

from finegrade.errors import InputError
from finegrade.verifier import Score, Verifier
from finegrade.verifier.explanation import explain


def assert_score(problem: str | None, candidate: Any, *, threshold: float, **options: Any) -> Score:
    """Fail unless the candidate scores at least `threshold`. Other keywords are the verifier's.

    A verifier that cannot judge raises `VerifierError`, so an outage never reads as a verdict.
    """
    __tracebackhide__ = True
    if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise InputError(f"`threshold` must be a number from 0 to 1, not {threshold!r}.")
    verifier = Verifier(**options)
    score = verifier.score(problem, candidate)
    if score.value < threshold:
        raise AssertionError(
            f"The score {score.value:.3f} is below the threshold {threshold:g}.\n"
            + explain(score, verifier.setup().rubric)
        )
    return score
