"""A real Ollama on loopback, with the weights that llama-server's tests use."""

import asyncio
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

from filelock import FileLock

from tests.support import llama

MODEL = "small"
CONTEXT = 2048
# Like the templates in Ollama's library, this one leaves a final assistant message open.
_TEMPLATE = """{{- range $i, $m := .Messages }}<|im_start|>{{ $m.Role }}
{{ $m.Content }}{{ $last := eq (len (slice $.Messages $i)) 1 }}
{{- if not (and $last (eq $m.Role "assistant")) }}<|im_end|>
{{ if $last }}<|im_start|>assistant
{{ end }}{{ end }}{{ end }}"""
_SETTINGS = f'''TEMPLATE """{_TEMPLATE}"""
PARAMETER num_ctx {CONTEXT}
PARAMETER num_thread 1
'''


@contextmanager
def serve(folder):
    """Run the server with all its files in `folder`, and give its address."""
    llama.TOOLS.mkdir(exist_ok=True)
    with FileLock(llama.TOOLS / "lock"):
        program, weights = shutil.which("ollama") or asyncio.run(_installed()), llama._weights()
    host = f"127.0.0.1:{llama._free_port()}"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OLLAMA_")}
    environment |= {"HOME": str(folder), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(f"FROM {weights}\n{_SETTINGS}")
    with (folder / "log").open("wb") as log:
        options = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
        with subprocess.Popen([program, "serve"], **options) as server:
            try:
                deadline = time.monotonic() + llama.START_SECONDS
                while subprocess.run([program, "create", MODEL], **options).returncode:
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError((folder / "log").read_text()[-3000:])
                    time.sleep(0.2)
                yield host
            finally:
                server.terminate()  # unlike a kill, this stops the model's runner too


async def _installed():
    prefix = llama.TOOLS / "ollama"
    if not (prefix / "installed").exists():
        import rattler

        system = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], ["ollama * cpu*"], virtual_packages=system)
        await rattler.install(packages, prefix, show_progress=False)
        (prefix / "installed").touch()
    return prefix / "bin" / "ollama"
