"""The default strategy for served models: it reads where the answer is still in doubt."""

from finegrade.selection.adaptive.strategy import adaptive, most_calls

__all__ = ["adaptive", "most_calls"]
