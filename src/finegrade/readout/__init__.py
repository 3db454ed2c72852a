"""Turns a question into a distribution over its scale, by whatever means the model allows."""

from finegrade.readout.reader import Reader, Verdict

__all__ = ["Reader", "Verdict"]
