"""Agent runs: one type for every log format, rendered compactly and fitted to a context."""

from finegrade.trajectories.documents import UnknownFormatError
from finegrade.trajectories.fitting import fit
from finegrade.trajectories.loading import load_trajectories, load_trajectory
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.parsing import parse_trajectory
from finegrade.trajectories.step import Block, Step

__all__ = [
    "Block",
    "Step",
    "Trajectory",
    "UnknownFormatError",
    "fit",
    "load_trajectories",
    "load_trajectory",
    "parse_trajectory",
]
