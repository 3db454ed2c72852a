"""For tests of programs that use finegrade, with no model and no key."""

from finegrade.testing.scripted import ScriptedVerifier

__all__ = ["ScriptedVerifier"]
