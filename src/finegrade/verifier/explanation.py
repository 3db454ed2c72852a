"""A score in words, for a failed test or an evaluation log."""

from textwrap import indent

from finegrade.rubrics import Rubric
from finegrade.verifier.results import Score


def explain(score: Score, rubric: Rubric) -> str:
    """Each criterion, lowest first, with the reasoning of its lowest reading."""
    lines = []
    for criterion in sorted(rubric.criteria, key=lambda c: score.by_criterion[c.name]):
        name, description = criterion.name, criterion.description
        title = name if name == description else f"{name}: {description}"
        readings = [(r.scores, r.reasoning) for r in score.readings if r.criterion == name]
        _, reasoning = min(reading for reading in readings if reading[0])
        lines.append(f"{score.by_criterion[name]:.3f}  {title}")
        lines += [indent(reasoning.strip(), " " * 7)] if reasoning.strip() else []
    lines.append(f"Judged by {score.model} ({score.readout}).")
    if not any(reading.reasoning.strip() for reading in score.readings):
        lines.append("It wrote no reasoning. Pass reasoning=True to have some.")
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in score.warnings)])
