import email.utils
import socket
import time

import pytest

from finegrade.backends import ENDPOINTS, open_backend
from finegrade.backends.failures import RefusalError, broken_link, failure, failure_inside
from finegrade.backends.target import Target
from finegrade.errors import (
    ContextError,
    InputError,
    RateLimitError,
    RequestError,
    SetupError,
    TransientError,
)
from tests.support.backends import DIRECT

TARGET = Target(ENDPOINTS["openai"], "m", "https://me:hunter22@example.invalid/v1?token=abc", "k")


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 4096 tokens. However, your messages resulted in "
        "5000 tokens.",
        "This model's maximum context length is 4096 tokens. However, you requested 5100 tokens "
        "(5000 in the messages, 100 in the completion).",
        "'max_tokens' is too large: 3. This model's maximum context length is 4096 tokens and "
        "your request has 5000 input tokens (3 > 4096 - 5000).",
        "prompt is too long: 5000 tokens > 4096 maximum",
        "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096},
    ],
)
def test_an_overflow_gives_its_numbers(words):
    error = failure(TARGET, 400, {"error": words}, {})
    assert (type(error), error.limit, error.used) == (ContextError, 4096, 5000)


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [
        (429, {"code": "insufficient_quota"}, SetupError),
        (400, "Your credit balance is too low", SetupError),
        (400, "API key not valid. Please pass a valid API key.", SetupError),
        (400, "Model Not Exist", SetupError),
        (403, "Your input was flagged by moderation", RequestError),
        (403, "Forbidden", SetupError),
        (413, "Too large", ContextError),
        (500, "Context size has been exceeded.", TransientError),
        (408, "Timed out", TransientError),
        (400, "Invalid content type. image_url is only supported by certain models.", InputError),
        (400, "unknown variant `image_url`, expected `text`", InputError),
        (400, "m is not a multimodal model", InputError),
        (404, "No endpoints found that support image input", InputError),
        (400, "Could not process image", RefusalError),
        (400, "[{'msg': 'Field required', 'input': 'my context length is 12'}]", RefusalError),
    ],
)
def test_the_words_decide_where_the_status_is_not_enough(status, words, kind):
    assert type(failure(TARGET, status, {"error": words}, {})) is kind


@pytest.mark.parametrize(
    ("error", "kind"),
    [({"code": 429}, RateLimitError), ({"code": 402}, SetupError), ("odd", TransientError)],
)
def test_an_error_inside_a_200_means_what_it_says(error, kind):
    assert type(failure_inside(TARGET, error)) is kind


def test_each_form_of_retry_after():
    def wait(headers, body=""):
        return failure(TARGET, 429, body, headers).retry_after

    assert wait({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert 50 < wait({"retry-after": email.utils.formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert wait({}, {"error": {"details": [{"retryDelay": "17s"}]}}) == 17
    assert wait({"retry-after": "-5"}) == 0
    assert [wait({"retry-after": odd}) for odd in ("", "soon", "inf", "nan")] == [None] * 4


def test_a_message_is_short_and_holds_no_secret_of_the_address():
    message = str(failure(TARGET, 500, "hunter22 " * 10_000, {}))
    assert len(message) < 1000
    assert "hunter22" not in message
    assert "abc" not in message


def test_a_client_that_cannot_send_is_not_retried():
    assert type(broken_link(TARGET, ValueError("no credentials"), answered=False)) is SetupError


@pytest.mark.parametrize("provider", ["vllm", "deepseek", "anthropic", "gemini"])
async def test_an_address_where_nothing_listens_fails_at_once(monkeypatch, provider):
    variable = ENDPOINTS[provider].url_variable
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv(variable, f"http://127.0.0.1:{held.getsockname()[1]}")
        with pytest.raises(SetupError, match=f"Start the server.*{variable}"):
            await open_backend(f"{provider}:m").complete(DIRECT)


async def test_a_server_that_has_answered_may_come_back(connect, server):
    backend = connect("deepseek")
    server.RequestHandlerClass = type(
        "Closing", (server.RequestHandlerClass,), {"protocol_version": "HTTP/1.0"}
    )
    await backend.complete(DIRECT)
    server.shutdown()
    server.socket.shutdown(socket.SHUT_RDWR)
    with pytest.raises(TransientError):
        await backend.complete(DIRECT)
