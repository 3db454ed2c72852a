import pytest

from tests.support.chat_server import refusal


def sensible(text):
    return 0.95 if "Paris" in text else 0.05


class Capable:
    """Continues a prefill, and reports a cache hit for a long prefix that it has seen."""

    def __init__(self):
        self.seen = {}

    def __call__(self, body, reply):
        prefix = body["messages"][-1]["content"][:4000]
        if prefix.endswith("France is"):
            reply["choices"][0]["message"]["content"] = " Paris."
        if len(prefix) == 4000 and self.seen.setdefault(prefix, body) is not body:
            reply["usage"]["prompt_tokens_details"] = {"cached_tokens": 1000}


def test_a_capable_server(cli, chat_server):
    chat_server(sensible, Capable())
    done = cli("doctor", "--json")
    (found,) = done.lines
    assert done.status == 0
    assert (found["logprobs"], found["alternatives"], found["mass"]) == (True, 20, pytest.approx(1))
    assert (found["prefill"], found["prefix_cache"]) == (True, True)
    assert (found["readout"], found["strategy"]) == ("logprobs", "adaptive")


def test_a_server_with_no_logprobs_prefill_or_cache(cli, chat_server):
    chat_server(sensible, lambda _, reply: reply["choices"][0].update(logprobs=None), prefill=False)
    (found,) = cli("doctor", "--json").lines
    assert (found["logprobs"], found["mass"], found["readout"]) == (False, None, "sampling")
    assert (found["prefill"], found["prefix_cache"]) == (False, False)
    assert found["tells_right_from_wrong"]


def test_a_model_that_likes_everything_fails_the_check(cli, chat_server):
    chat_server(lambda text: 0.9)
    done = cli("doctor")
    assert (done.status, "NO: 0.90 against 0.90" in done.out) == (3, True)


def test_a_refused_key_is_named(cli, chat_server):
    chat_server(sensible, lambda body, reply: refusal(401, "no"))
    done = cli("doctor")
    assert (done.status, "OPENAI_API_KEY" in done.err) == (3, True)


def test_a_real_llama_server(cli, llama_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llama_server)
    (found,) = cli("doctor", "--json", "--no-reasoning", "--scale", "yes/no").lines
    assert (found["logprobs"], found["prefill"], found["prefix_cache"]) == (True, True, True)
    assert (found["alternatives"], found["context"]) == (20, 4096)
