"""A loopback OpenAI-compatible server whose verdicts come from planted or recorded tasks.

It knows a candidate and a criterion by a marker in their text, so it measures how a client spends
its calls and says nothing of how good its prompts are.
"""

import json
import math
import multiprocessing
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol

from finegrade.selection.protocol import Ask, Scores

BILLED_ANALYSIS = 1500  # tokens
_CANDIDATE, _CRITERION = re.compile(r"\[attempt (\d+)/(\d+)\]"), re.compile(r"\[aspect (\d+)\]")
_BLOCK = 256  # characters; a token is four


class Task(Protocol):
    right: list[bool]
    truth: list[float]

    def read(self, ask: Ask) -> Scores: ...


def candidate_marker(task: int, candidate: int) -> str:
    return f"[attempt {task}/{candidate}]"


def criterion_marker(criterion: int) -> str:
    return f"[aspect {criterion}]"


@dataclass(frozen=True)
class Behaviour:
    seconds: float = 0.0  # for each reply
    analysis_tokens: int = 3  # sent with 20 alternatives each, whatever is billed


@contextmanager
def serving(tasks: Sequence[Task], behaviour: Behaviour) -> Iterator[str]:
    """The base URL of a fresh server, in a process of its own. GET `bill` gives its totals."""
    with _Server(tasks, behaviour) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            process.terminate()
            process.join()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, tasks: Sequence[Task], behaviour: Behaviour) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tasks, self.behaviour, self.lock = tasks, behaviour, threading.Lock()
        self.bill = Counter(calls=0, uncached=0, cached=0, output=0)
        self.repeats: Counter[tuple[int, Ask]] = Counter()
        self.cache: set[int] = set()

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        prompt = "\n".join(_text(message["content"]) for message in request["messages"])
        direct = (request.get("max_completion_tokens") or request.get("max_tokens") or 99) < 9
        tokens = self._reply(prompt, direct)
        total, output = len(prompt) // 4, 1 if direct else BILLED_ANALYSIS
        prefixes = _prefix_hashes(prompt)
        with self.lock:
            cached = sum(prefix in self.cache for prefix in prefixes) * _BLOCK // 4
            self.bill.update(calls=1, uncached=total - cached, cached=cached, output=output)
        time.sleep(self.behaviour.seconds)
        with self.lock:  # as at real providers, only a request that has ended leaves its prefix
            self.cache.update(prefixes)
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": "".join(t["token"] for t in tokens)},
            "logprobs": {"content": tokens},
        }
        usage = {"prompt_tokens": total, "completion_tokens": output}
        details = {"prompt_tokens_details": {"cached_tokens": cached}}
        return {"model": "simulator", "choices": [choice], "usage": usage | details}

    def _reply(self, prompt: str, direct: bool) -> list[dict[str, Any]]:
        shown = list(dict.fromkeys(_CANDIDATE.findall(prompt)))
        task = int(shown[0][0])
        ask = Ask(tuple(int(index) for _, index in shown), int(_CRITERION.findall(prompt)[0]))
        with self.lock:
            self.repeats[task, ask] += 1
            ask = ask._replace(repeat=0 if direct else self.repeats[task, ask])
        scores = self.tasks[task].read(ask) or ()
        if direct:
            return [_letter(scores[-1 if prompt.rstrip().endswith("<score_B>") else 0])]
        tokens = [_WORD] * self.behaviour.analysis_tokens
        tags = ["score"] if len(scores) == 1 else ["score_A", "score_B"]
        for tag, score in zip(tags, scores, strict=False):
            tokens += [_token({f"\n<{tag}>": 1.0}), _letter(score), _token({f" </{tag}>": 1.0})]
        return tokens


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: _Server

    def do_GET(self) -> None:
        models = {"data": [{"id": "simulator", "max_model_len": 2_000_000}]}
        self._send({"/v1/bill": self.server.bill, "/v1/models": models}.get(self.path))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(self.server.complete(request) if self.path == "/v1/chat/completions" else None)

    def log_message(self, *_: Any) -> None:
        """Keep standard error for the benchmark."""

    def _send(self, body: object) -> None:
        data = json.dumps(body or {"error": {"message": "There is nothing here."}}).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _text(content: str | list[dict[str, str]]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _prefix_hashes(prompt: str) -> list[int]:
    hashes = [0]
    for end in range(_BLOCK, len(prompt) + 1, _BLOCK):
        hashes.append(hash((hashes[-1], prompt[end - _BLOCK : end])))
    return hashes[1:]


def _token(chances: dict[str, float]) -> dict[str, Any]:
    top = [
        {"token": text, "logprob": math.log(chance), "bytes": list(text.encode())}
        for text, chance in sorted(chances.items(), key=lambda item: -item[1])
    ]
    return top[0] | {"top_logprobs": top}


def _letter(score: float) -> dict[str, Any]:
    """Split between the two letters on either side of the score."""
    whole, part = divmod(min(1 - score, 1 - 1e-9) * 19, 1)
    near = {int(whole): 1 - part, int(whole) + 1: part}
    return _token({f" {chr(ord('A') + level)}": near.get(level) or 1e-12 for level in range(20)})


_WORD = _token({f" word{rank}": 2.0**-rank for rank in range(1, 21)})
