"""A program for the `llm-verifier` package, moved to finegrade by changing its import.

python -m examples.from_llm_verifier
"""

import finegrade as llm_verifier  # was: import llm_verifier

PROBLEM = "Write a Python expression that tells whether the integer n is even."
CANDIDATES = ["n % 2 == 1", "n % 2 == 0", "n > 0"]
CRITERIA = {"Parity": "The expression is true for even n and false for odd n."}
STEPS = ["Wrote n > 0, which gave True for 3.", "Wrote n % 2 == 0: True for 4, False for 3."]


def as_before() -> None:
    """These calls are the same in both packages."""
    result = llm_verifier.select(PROBLEM, CANDIDATES, criteria=CRITERIA)
    print(f"best: {CANDIDATES[result.index]}, with the scores {rounded(result.scores)}")

    first, second = llm_verifier.compare(PROBLEM, *CANDIDATES[:2], criteria=CRITERIA)
    print(f"pair: {first:.3f} against {second:.3f}")

    print(f"progress: {rounded(llm_verifier.track(PROBLEM, STEPS).scores)}")
    print(f"calls: {llm_verifier.token_usage()['calls']}")


def what_differs() -> None:
    # The default strategy makes fewer calls than the paper's tournament, which is still there.
    for name, options in {"default": {}, "tournament": {"pivots": 2, "n_evaluations": 4}}.items():
        usage = llm_verifier.estimate(PROBLEM, CANDIDATES, criteria=CRITERIA, **options)
        print(f"{name}: about {usage.calls} calls")

    # There is no `on_error`, since a failure is never a tie. Here a budget of one call causes one.
    try:
        llm_verifier.compare(PROBLEM, *CANDIDATES[:2], criteria=CRITERIA, budget=1)
    except llm_verifier.VerifierError as error:
        print(f"no result: {error}")


def rounded(scores: list[float | None]) -> list[float | None]:
    """finegrade gives None for what it could not judge."""
    return [None if score is None else round(score, 3) for score in scores]


if __name__ == "__main__":
    as_before()
    what_differs()
