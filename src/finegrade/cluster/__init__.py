"""Runs tasks on a Ray cluster."""

from finegrade.cluster.driver import spread

__all__ = ["spread"]
