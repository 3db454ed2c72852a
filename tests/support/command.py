"""Runs the real entry point in this process."""

import io
import json
import logging
import sys
from dataclasses import dataclass

import pytest

from finegrade import USAGE
from finegrade.cli import main


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Call it with the command's arguments. It runs in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        USAGE.reset()
        monkeypatch.setattr(logging.getLogger("finegrade"), "handlers", [])
        monkeypatch.setattr(sys, "argv", ["finegrade", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as end:
            main()
        return Finished(end.value.code or 0, *capsys.readouterr())

    return run
