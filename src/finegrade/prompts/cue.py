"""A question in plain words, for a small model that tags and placeholders would lead astray."""

from dataclasses import dataclass

from finegrade.scales import Scale

# What makes a repeat a new reading.
LEADS = (
    "",
    "Look closely. ",
    "Be fair. ",
    "Read it again. ",
    "Take care. ",
    "Be exact. ",
    "Think first. ",
    "Be thorough. ",
)


@dataclass(frozen=True)
class Cue:
    """What is asked about one candidate, and the start of the reply that a label is to follow."""

    ask: str  # `{criterion}` stands for the criterion's text
    scale: Scale
    opening: str = ""
