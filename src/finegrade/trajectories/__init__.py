"""Agent runs: one type for every log format, rendered compactly and fitted to a context."""

from finegrade.trajectories.fitting import fit
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.step import Block, Step

__all__ = ["Block", "Step", "Trajectory", "fit"]
