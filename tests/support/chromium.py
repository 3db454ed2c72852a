"""A headless Chromium that reaches nothing but this machine."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--remote-debugging-port=0",
)
START_S = 120


@contextmanager
def serve():
    """Gives the address of its DevTools endpoint."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"None of {', '.join(NAMES)} is on PATH. On Debian: apt-get install chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield f"http://127.0.0.1:{_port(process, Path(profile, 'DevToolsActivePort'))}"
            finally:
                process.terminate()


def _port(process, announcement):
    deadline = time.monotonic() + START_S
    while process.poll() is None and time.monotonic() < deadline:
        if announcement.exists() and "\n" in (text := announcement.read_text()):
            return int(text.split()[0])
        time.sleep(0.05)
    pytest.fail(f"Chromium did not start: {' '.join(process.args)}")
