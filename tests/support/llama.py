"""A real llama-server on loopback."""

import os
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from tests.support.programs import TOOLS, free_port, installed, tools_lock, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS = 2
CONTEXT_PER_SLOT = 4096


@contextmanager
def serve(log, model=MODEL, **changes):
    """Run the server with its output in the file `log`, and give its base URL."""
    program, port = installed("llama-server", "llama.cpp"), free_port()
    options = {
        "--model": weights(model),
        "--alias": model,
        "--host": "127.0.0.1",
        "--port": port,
        "--parallel": SLOTS,
        "--ctx-size": SLOTS * CONTEXT_PER_SLOT,
        # Its threads spin while they wait, so they crawl when the tests take one of their cores.
        "--threads": min(4, max(1, os.cpu_count() // 2)),
    } | {f"--{name.replace('_', '-')}": value for name, value in changes.items()}
    command = [program, *(str(word) for option in options.items() for word in option)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LLAMA_")}
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            wait_until(lambda: _is_healthy(port), server, log)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def repeatable(request):
    """Fields that leave nothing in the reply to chance. They do not change its logprobs."""
    if not request.labels:
        return {"seed": request.seed}
    # Left to itself, so small a model often writes broken tags and no analysis.
    prose = {"grammar": "root ::= [A-Za-z ,.]+"} if request.reasoning else {}
    return {"temperature": 0} | prose


def weights(model=MODEL):
    """The model as a GGUF file."""
    path = TOOLS / f"{Path(model).name}-Q8_0.gguf"
    with tools_lock():
        if not path.exists():
            from tests.support.gguf_model import write_gguf

            partial = path.with_suffix(".partial")
            write_gguf(model, partial)
            partial.replace(path)
    return path


def _is_healthy(port):
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
