"""The `finegrade` command."""

from finegrade.cli.app import main

__all__ = ["main"]
