"""For tests: an assertion on a score, and a verifier that needs no model and no key."""

from finegrade.testing.assertions import assert_score
from finegrade.testing.scripted import ScriptedVerifier

__all__ = ["ScriptedVerifier", "assert_score"]
