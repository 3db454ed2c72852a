"""The whole path on a real small model. It proves the plumbing, not accuracy."""

import pytest

import finegrade

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = "Write a function that reverses a string."
POOL = ["return s", "return s[::-1]", "return ''.join(sorted(s))"]


def test_the_embedded_default_is_pointwise_direct_and_exact():
    result = finegrade.select(TASK, POOL, model=SMALL)
    assert (result.strategy, result.readout, result.model) == ("pointwise", "exact", SMALL)
    assert len(set(result.scores)) == 3
    assert result.usage.cached_input_tokens > result.usage.uncached_input_tokens


def test_the_embedded_engine_reads_numbers_of_two_digits():
    (found,) = finegrade.score(TASK, POOL[1], model=SMALL, scale="1-20").readings[0].distributions
    assert list(found.probabilities) == [str(level) for level in range(20, 0, -1)]


def test_the_embedded_engine_reasons_and_reads_pairs(monkeypatch):
    monkeypatch.setattr("finegrade.readout.draws.EMBEDDED_ANALYSIS_TOKENS", 8)
    result = finegrade.compare(TASK, *POOL[:2], model=SMALL, reasoning=True, scale=5)
    assert all(reading.reasoning and len(reading.scores) == 2 for reading in result.readings)


def test_llama_server_agrees_with_the_embedded_engine(llama_server, monkeypatch):
    options = {"strategy": "pointwise", "reasoning": False, "scale": "yes/no"}
    exact = finegrade.select(TASK, POOL, model=SMALL, **options)
    monkeypatch.setenv("OPENAI_BASE_URL", llama_server)
    served = finegrade.select(TASK, POOL, **options)
    assert served.readout == "prefill"
    assert served.rewards == pytest.approx(exact.rewards, abs=0.15)


def test_the_default_strategy_runs_on_llama_server(llama_server, monkeypatch):
    monkeypatch.setattr("finegrade.readout.draws.ANALYSIS_TOKENS", 24)
    monkeypatch.setenv("OPENAI_BASE_URL", llama_server)
    result = finegrade.select(TASK, POOL[:2], scale="yes/no")  # it keeps to no other scale
    assert result.strategy == "adaptive"
    assert all(0 <= reward <= 1 for reward in result.rewards)
