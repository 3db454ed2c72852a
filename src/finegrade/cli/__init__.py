"""The `finegrade` command."""

from finegrade.cli.start import main

__all__ = ["main"]
