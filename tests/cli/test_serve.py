import json
import signal
import subprocess
import sys

import openai

from finegrade.server import Settings, listen
from tests.support.upstream import Upstream, quality, running

KEY = "server-key-0123456789"


def test_it_proxies_logs_and_stops_on_ctrl_c(chat_server, monkeypatch, tmp_path):
    chat_server(quality)
    monkeypatch.setenv("FINEGRADE_SERVER_KEY", KEY)
    command = [sys.executable, "-m", "finegrade", "serve", "--port", "0", "--json", "-n", "3"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with (
        running(Upstream()) as upstream,
        subprocess.Popen([*command, "--upstream", f"{upstream}/v1"], **pipes) as server,
    ):
        try:
            url = json.loads(server.stdout.readline())["url"]
            got = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY).chat.completions.create(
                model="m", messages=[{"role": "user", "content": "Fix it."}]
            )
            server.send_signal(signal.SIGINT)
            log = server.communicate(timeout=60)[1]
        finally:
            server.kill()

    assert "pytest" in got.choices[0].message.tool_calls[0].function.arguments
    assert url.startswith("http://127.0.0.1:") and server.returncode == 0
    assert "/v1/chat/completions verified" in log
    assert KEY not in log and "Traceback" not in log


def test_another_address_needs_a_key(cli):
    done = cli("serve", "--host", "192.0.2.1")
    assert done.status == 2 and "FINEGRADE_SERVER_KEY" in done.err


def test_a_port_in_use_is_named(cli):
    with listen(Settings(port=0)) as taken:
        done = cli("serve", "--port", taken.getsockname()[1])
    assert done.status == 2 and "Cannot listen" in done.err
