"""A real Ollama on loopback, with the weights that llama-server's tests use."""

import os
import subprocess
from contextlib import contextmanager
from functools import partial

from tests.support import llama
from tests.support.programs import free_port, installed, wait_until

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
    program, host = installed("ollama", "ollama"), f"127.0.0.1:{free_port()}"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OLLAMA_")}
    environment |= {"HOME": str(folder), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(f"FROM {llama.weights()}\n{_SETTINGS}")
    with (folder / "log").open("wb") as log:
        options = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
        create = partial(subprocess.run, [program, "create", MODEL], **options)
        with subprocess.Popen([program, "serve"], **options) as server:
            try:
                wait_until(lambda: not create().returncode, server, folder / "log")
                yield host
            finally:
                server.terminate()  # unlike a kill, this stops the model's runner too
