"""What the real model servers of the tests share. Each program is fetched once, into .tools/."""

import asyncio
import shutil
import socket
import time
from pathlib import Path

from filelock import FileLock

START_SECONDS = 180
TOOLS = Path(__file__).parents[2] / ".tools"


def tools_lock():
    """Tests in other processes may be fetching the same thing."""
    TOOLS.mkdir(exist_ok=True)
    return FileLock(TOOLS / "lock")


def installed(program, package):
    """The program on PATH, or else the one in conda-forge's CPU build of `package`."""
    if found := shutil.which(program):
        return found
    prefix = TOOLS / package
    with tools_lock():
        if not (prefix / "installed").exists():
            asyncio.run(_install(package, prefix))
            (prefix / "installed").touch()
    return prefix / "bin" / program


async def _install(package, prefix):
    import rattler

    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [f"{package} * cpu*"], virtual_packages=system)
    await rattler.install(packages, prefix, show_progress=False)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(is_ready, server, log):
    """Raise with the end of `log` if the process `server` ends first, or takes too long."""
    deadline = time.monotonic() + START_SECONDS
    while not is_ready():
        if server.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{server.args[0]} did not start:\n{log.read_text()[-3000:]}")
        time.sleep(0.1)
