"""A progress reward for any Gymnasium environment."""

from finegrade.integrations.gymnasium.wrapper import ProgressReward

__all__ = ["ProgressReward"]
