"""An OpenAI-compatible loopback server with a scripted verifier behind it, and room for faults."""

import json
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from finegrade.backends import Request
from finegrade.scales import LETTERS
from finegrade.testing import ScriptedVerifier


@dataclass
class Raw:
    """A reply with its own status. `body` is JSON data or bytes."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


HANG, TRICKLE, RESET = "hang", "trickle", "reset"


def refusal(status, message, **headers):
    return Raw(status, {"error": {"message": message}}, headers)


class ChatServer(ThreadingHTTPServer):
    """`fault(request, reply)` may change the reply, or return a `Raw`, HANG, TRICKLE or RESET."""

    request_queue_size = 512
    daemon_threads = True

    def __init__(self, quality, fault=None, prefill=True, keep=True, slot_bias=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = ScriptedVerifier(quality, slot_bias)
        self.fault, self.prefill, self.keep = fault, prefill, keep
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose here."""

    def reply(self, body):
        messages = body["messages"]
        prompt = next(m["content"] for m in messages if m["role"] == "user")
        opened = self.prefill and messages[-1]["role"] == "assistant"
        prefill = messages[-1]["content"] if opened else ""
        reasoning = "Analyse the evidence" in prompt
        tokens = self.script.write(Request("", (), prompt, 0, prefill, LETTERS.labels, reasoning))
        entries = [
            {
                "token": token.text,
                "logprob": dict(token.alternatives).get(token.text, 0.0),
                "top_logprobs": [
                    {"token": text, "logprob": logprob}
                    for text, logprob in sorted(token.alternatives, key=lambda pair: -pair[1])
                ][: body.get("top_logprobs")],
            }
            for token in tokens
        ]
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": "".join(t.text for t in tokens)},
            "logprobs": {"content": entries} if body.get("logprobs") else None,
        }
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(tokens)}
        return {"choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.send(Raw(200, {"data": [{"id": f"scripted-{id(self.server)}"}]}))

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if server.keep:
            server.requests.append(body | {"headers": dict(self.headers)})
        reply = server.reply(body)
        outcome = (server.fault and server.fault(body, reply)) or Raw(200, reply)
        if isinstance(outcome, Raw):
            return self.send(outcome)
        self.close_connection = True
        if outcome == RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if outcome == HANG:
            return self.rfile.read(1)  # until the client gives up
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n")
        with suppress(OSError):
            while not server.closing.wait(0.02):
                self.wfile.write(b"\n")
        return None

    def send(self, raw):
        data = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        for name, value in (headers | raw.headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)


def cut_off(reply):
    """Leave only the reply's first token."""
    choice = reply["choices"][0]
    choice["finish_reason"] = "length"
    choice["message"]["content"] = "A scripted"
    choice["logprobs"] = {"content": [{"token": "A scripted", "logprob": 0, "top_logprobs": []}]}


def random_faults(rng, share):
    """Fail `share` of all requests, in each of the ways that servers do."""
    faults = [
        lambda reply: refusal(429, "slow down"),
        lambda reply: refusal(500, "overloaded"),
        lambda reply: HANG,
        lambda reply: RESET,
        cut_off,
        lambda reply: Raw(200, json.dumps(reply).encode()[: rng.randrange(1, 200)]),
    ]
    return lambda body, reply: rng.choice(faults)(reply) if rng.random() < share else None
