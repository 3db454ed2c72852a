"""A whole run costs little more than its own tokens, since each prompt extends the last."""

import random
import time
from os.path import commonprefix

import pytest

import finegrade
from finegrade.backends.local import LocalBackend
from finegrade.content import text_of
from finegrade.errors import ContextError
from finegrade.testing import ScriptedVerifier
from tests.support.providers import Answer, ProviderServer, reply_to

BLOCK = 64  # tokens; a provider's cache holds whole blocks only


def common(a, b):
    return len(commonprefix([a, b]))  # noqa: RUF071


def run_of(steps, lines):
    numbers = random.Random(0)
    return [
        "".join(f"mark{step}: {numbers.random()} {numbers.random()}\n" for _ in range(lines))
        for step in range(1, steps + 1)
    ]


def test_on_a_server_that_caches_a_prefix_once_its_request_has_ended(monkeypatch):
    ended, questions = [""], []

    def meter(call):
        if not call.path.endswith("/chat/completions"):
            return None
        prompt = "".join(message["content"] for message in call.body["messages"])
        cached = max(common(prompt, old) for old in ended[-6:]) // 4 // BLOCK * BLOCK
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 1}
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
        time.sleep(0.02)  # requests that overlap this one must miss
        ended.append(prompt)
        questions.append(len(prompt.partition("</candidate>")[2]) // 4)
        return Answer(200, reply_to(call) | {"usage": usage})

    with ProviderServer() as server:
        server.rule = meter
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        result = finegrade.track("task", run_of(20, 50), n_evaluations=3)
        foreseen = finegrade.estimate("task", run_of(20, 50), "track", n_evaluations=3)
    own = len(result.candidates[0]) / 4
    assert result.usage.calls == foreseen.calls == len(questions) == 60
    assert foreseen.input_tokens == pytest.approx(result.usage.input_tokens, rel=0.05)
    uncached = result.usage.uncached_input_tokens
    assert foreseen.uncached_input_tokens == pytest.approx(uncached, rel=0.2)
    assert result.usage.input_tokens > 25 * own
    assert own < result.usage.uncached_input_tokens - sum(questions) < 1.3 * own


def test_on_the_embedded_engine(monkeypatch):
    transformers = pytest.importorskip("transformers")
    from tests.support.local import SMALL

    announced = []
    monkeypatch.setattr(LocalBackend, "forecast", lambda _, tokens: announced.append(tokens))
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL)
    result = finegrade.track("Count.", run_of(5, 2), model=f"local:{SMALL}", scale="yes/no")
    own = len(tokenizer.encode(result.candidates[0]))
    questions = sum(len(tokenizer.encode(reading.parts[-1])) for reading in result.readings)
    assert result.usage.input_tokens > 3 * own
    assert own < result.usage.uncached_input_tokens - questions < 1.3 * own
    assert announced == [pytest.approx(result.usage.uncached_input_tokens, rel=0.5)]


class Narrow(ScriptedVerifier):
    async def complete(self, request):
        if (used := len(text_of(request.parts)) // 4) > 5000:
            raise ContextError("too long", 5000, used)
        return await super().complete(request)


@pytest.mark.parametrize("steps", [22, 40, 150])
def test_a_run_that_outgrows_the_context_keeps_the_bound_and_sees_no_later_step(steps):
    model = Narrow(lambda _: 0.5)
    result = finegrade.track("task", run_of(steps, 20), model=model, reasoning=False)
    uncached, last = 0, ""
    for step, (request, reading) in enumerate(zip(model.requests, result.readings, strict=True), 1):
        shown = text_of(request.shared)
        assert f"mark{step}:" in shown
        assert f"mark{step + 1}:" not in shown
        assert shown in reading.prompt
        uncached, last = uncached + len(shown) - common(shown, last), shown
    assert "characters cut" in last
    assert any("to fit the context" in warning for warning in result.warnings)
    assert uncached < 1.3 * len(result.candidates[0])


def test_one_step_larger_than_the_context_is_cut_too():
    steps = [*run_of(1, 1000), "short", run_of(2, 1000)[1], "short"]
    result = finegrade.track("task", steps, model=Narrow(lambda _: 0.5), reasoning=False)
    assert None not in result.scores
