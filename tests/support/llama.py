"""A real llama-server on loopback. What it needs is fetched once, into .tools/."""

import asyncio
import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from filelock import FileLock

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS = 2
CONTEXT_PER_SLOT = 4096
START_SECONDS = 180
TOOLS = Path(__file__).parents[2] / ".tools"


@contextmanager
def serve(log):
    """Run the server with its output in the file `log`, and give its base URL."""
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "lock"):
        program, weights = _program(), _weights()
    port = _free_port()
    options = {
        "--model": weights,
        "--alias": MODEL,
        "--host": "127.0.0.1",
        "--port": port,
        "--parallel": SLOTS,
        "--ctx-size": SLOTS * CONTEXT_PER_SLOT,
        # Its threads spin while they wait, so they crawl when the tests take one of their cores.
        "--threads": min(4, max(1, os.cpu_count() // 2)),
    }
    command = [program, *(str(word) for option in options.items() for word in option)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LLAMA_")}
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _program():
    if program := shutil.which("llama-server"):
        return program
    prefix = TOOLS / "llama.cpp"
    if not (prefix / "installed").exists():
        asyncio.run(_install(prefix))
        (prefix / "installed").touch()
    return prefix / "bin" / "llama-server"


async def _install(prefix):
    import rattler

    packages = await rattler.solve(
        ["conda-forge"], ["llama.cpp * cpu*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, prefix, show_progress=False)


def _weights():
    path = TOOLS / f"{Path(MODEL).name}-Q8_0.gguf"
    if not path.exists():
        from tests.support.gguf_model import write_gguf

        partial = path.with_suffix(".partial")
        write_gguf(MODEL, partial)
        partial.replace(path)
    return path


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_healthy(port):
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
