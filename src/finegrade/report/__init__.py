"""Run records as one HTML page, or as CSV."""

from finegrade.report.page import render
from finegrade.report.sheet import write_csv

__all__ = ["render", "write_csv"]
