"""A question in plain words, for a small model that tags and placeholders would lead astray."""

from dataclasses import dataclass

from finegrade.scales import Scale, logit, sigmoid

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
    """What is asked about a task or one candidate, and how the reply starts, up to its label."""

    ask: str  # `{criterion}` stands for the criterion's text, and `{answer}` for the model's own
    scale: Scale
    opening: str = ""
    bias: float = 0.0  # how far the model leans to the scale's best end, in log-odds
    trust: float = 1.0  # the share of what is left that counts

    def chance(self, value: float) -> float:
        """A reading without its bias."""
        return sigmoid(self.trust * (logit(value) - self.bias))
