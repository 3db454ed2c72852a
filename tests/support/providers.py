"""A loopback server that speaks every provider's wire format.

Each reply is first validated against the official SDK's own type, so the server cannot drift
into a format that only finegrade understands.
"""

import json
import math
import socket
import struct
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SHARES = {"A": 0.5, "B": 0.3, "C": 0.2}
INPUT, CACHED, WRITTEN, OUTPUT, THOUGHT = 1000, 600, 100, 7, 4
VERDICT = ["Fine", ".", "\n<score>", " A", " </score>"]
RESET = object()


@dataclass
class Call:
    path: str
    headers: Message
    body: dict | None


@dataclass
class Answer:
    """`body` is JSON data, or bytes to send as they are. `length` may promise more of them."""

    status: int
    body: object
    headers: dict | None = None
    length: int | None = None


def refusal(message, status=400, **details):
    return Answer(status, {"error": {"message": message, **details}})


class ProviderServer(ThreadingHTTPServer):
    """`rule` sees each POST first, and may return an `Answer` or `RESET` in place of the reply."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.rule = lambda call: None
        self.listing = Answer(200, {"data": [{"id": "m", "max_model_len": 50_000}]})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def asked(self):
        """The calls that ask a model for a reply."""
        return [c for c in self.calls if c.body and not c.path.endswith(("/tokenize", "/show"))]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.calls.append(Call(self.path, self.headers, None))
        listing = self.server.listing
        self._send(listing() if callable(listing) else listing)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path.partition("?")[0], self.headers, body)
        self.server.calls.append(call)
        self._send(self.server.rule(call) or Answer(200, reply_to(call)))

    def _send(self, answer):
        if answer is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        data = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        headers = {"Content-Type": "application/json", "Content-Length": answer.length or len(data)}
        for name, value in (headers | (answer.headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = bool(answer.length)


def reply_to(call):
    """What a healthy provider would answer."""
    routes = {
        "/chat/completions": _chat,
        "/v1/messages": _anthropic,
        ":generateContent": _gemini,
        "/v1/decisions": _openai_decision,
        "/v1beta/decisions": _gemini_decision,
        "/api/chat": _ollama,
        "/api/show": lambda _: {"model_info": {"llama.context_length": 50_000}},
        "/tokenize": _tokenize,
        "/generate": _sglang,
    }
    return next(route for end, route in routes.items() if call.path.endswith(end))(call.body)


def _written(body):
    return [" A"] if body["messages"][-1]["role"] == "assistant" else VERDICT


def _top(token):
    return {f" {k}": math.log(p) for k, p in SHARES.items()} if token == " A" else {token: 0.0}


def _entries(tokens):
    def entry(token, logprob):
        return {"token": token, "logprob": logprob, "bytes": list(token.encode())}

    return [
        entry(t, _top(t)[t]) | {"top_logprobs": [entry(*pair) for pair in _top(t).items()]}
        for t in tokens
    ]


def _chat(body):
    from openai.types.chat import ChatCompletion

    tokens = _written(body)
    logprobs = {"content": _entries(tokens)} if body.get("logprobs") is True else None
    if type(body.get("logprobs")) is int:
        logprobs = {
            "tokens": tokens,
            "token_logprobs": [_top(t)[t] for t in tokens],
            "top_logprobs": [_top(t) for t in tokens],
        }
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    if "deepseek" in body["model"]:
        usage |= {"prompt_cache_hit_tokens": CACHED, "prompt_cache_miss_tokens": INPUT - CACHED}
    else:
        written = WRITTEN if "prompt_cache_options" in body else None
        usage["prompt_tokens_details"] = {"cached_tokens": CACHED, "cache_write_tokens": written}
    message = {"role": "assistant", "content": "".join(tokens)}
    choice = {"index": 0, "finish_reason": "stop", "message": message, "logprobs": logprobs}
    head = {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]}
    return _valid(ChatCompletion, head | {"choices": [choice], "usage": usage})


def _anthropic(body):
    from anthropic.types import Message

    usage = {
        "input_tokens": INPUT - CACHED - WRITTEN,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": WRITTEN,
        "output_tokens": OUTPUT,
    }
    head = {"id": "1", "type": "message", "role": "assistant", "model": body["model"]}
    content = [{"type": "text", "text": "".join(_written(body))}]
    return _valid(Message, head | {"content": content, "stop_reason": "end_turn", "usage": usage})


def _gemini(body):
    from google.genai.types import GenerateContentResponse

    def choice(token, logprob):
        return {"token": token} | ({"logProbability": logprob} if logprob else {})

    candidate = {"content": {"parts": [{"text": "".join(VERDICT)}]}, "finishReason": "STOP"}
    if body["generationConfig"].get("responseLogprobs"):
        candidate["logprobsResult"] = {
            "chosenCandidates": [choice(t, _top(t)[t]) for t in VERDICT],
            "topCandidates": [
                {"candidates": [choice(*pair) for pair in _top(t).items()]} for t in VERDICT
            ],
        }
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - THOUGHT,
        "thoughtsTokenCount": THOUGHT,
    }
    return _valid(GenerateContentResponse, {"candidates": [candidate], "usageMetadata": usage})


def _openai_decision(body):
    from openai.types import Decision

    probabilities = [
        {"value": i, "label": level["label"], "probability": SHARES.get(level["label"], 0.0)}
        for i, level in enumerate(body["questions"][0]["levels"])
    ]
    answer = {"type": "score", "score": 1.3, "confidence": 0.5, "probabilities": probabilities}
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": WRITTEN},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT + OUTPUT,
    }
    return _valid(Decision, {"model": body["model"], "answers": [answer], "usage": usage})


def _gemini_decision(body):
    from google.genai._gaos.types.decisions import CreateDecisionResponse, ScoreAnswer

    [(name, question)] = body["questions"].items()
    legend = {str(i): label for i, label in enumerate(question["criteria"])}
    shares = {i: SHARES.get(label, 0.0) for i, label in legend.items()}
    answer = {"type": "score", "score": 1.3, "confidence": 0.5}
    answer = _valid(ScoreAnswer, answer | {"legend": legend, "probabilities": shares})
    usage = {
        "total_input_tokens": INPUT,
        "total_cached_tokens": CACHED,
        "total_output_tokens": OUTPUT,
    }
    return _valid(CreateDecisionResponse, {"answers": {name: answer}, "usage": usage})


def _ollama(body):
    tokens = _written(body)
    return {
        "message": {"role": "assistant", "content": "".join(tokens)},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": INPUT,
        "eval_count": OUTPUT,
    } | ({"logprobs": _entries(tokens)} if body["logprobs"] else {})


def _tokenize(body):
    """A spaced letter is one token, whose id is its code. Anything else is a token a character."""
    text = body.get("prompt") or "".join(m["content"] for m in body["messages"])
    return {"tokens": [ord(text[1])] if len(text) == 2 else [1000 + ord(c) for c in text]}


def _sglang(body):
    ids = body["token_ids_logprob"]
    named = [[math.log(SHARES[chr(i)]), i, f" {chr(i)}"] for i in ids if chr(i) in SHARES]
    meta = {
        "finish_reason": {"type": "length", "length": 1},
        "output_token_logprobs": named[:1],
        "output_token_ids_logprobs": [named],
        "prompt_tokens": INPUT,
        "cached_tokens": CACHED,
        "completion_tokens": OUTPUT,
    }
    return {"text": " A", "meta_info": meta}


def _valid(sdk_type, reply):
    sdk_type.model_validate(reply)
    return reply
