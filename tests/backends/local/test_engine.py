import threading

import pytest

from finegrade.backends.local import LocalBackend, forecast, tree
from finegrade.backends.local.checkpoint import locate
from finegrade.backends.local.engine import Engine
from finegrade.backends.local.worker import Order
from finegrade.errors import RequestError
from tests.support.local import Reference, ask, logprobs, write

BYTES_PER_TOKEN = 256  # of the tiny model's keys and values


def start(folder, stop=None):
    return Engine(locate(folder), "cpu", None, stop or threading.Event())


def finish(engine, requests):
    orders = [Order(request, 0) for request in requests]
    engine.step(orders)
    while engine.busy:
        engine.step([])
    return [order.future.result() for order in orders]


def distinct(reference, requests):
    prompts = [tuple(reference.prompt(request)) for request in requests]
    return len({prompt[: i + 1] for prompt in prompts for i in range(len(prompt))})


def computed(replies):
    return sum(reply.usage.uncached_input_tokens for reply in replies)


def test_each_distinct_token_is_computed_once_though_the_store_is_small(llama, monkeypatch):
    monkeypatch.setattr(tree, "_CPU_STORE", 200 * BYTES_PER_TOKEN)
    monkeypatch.setattr(tree, "_CPU_PASS", 64)
    reference = Reference(llama)
    requests = [
        ask(f"{task} " * 90, f"{answer} " * 20, question=question)
        for question in ("Right?", "Whole?")
        for answer in ("yes", "no")
        for task in ("red", "green", "blue")
    ]
    replies = finish(start(llama), requests)
    assert computed(replies) == distinct(reference, requests) > 400
    for request, reply in zip(requests, replies, strict=True):
        assert logprobs(reply) == pytest.approx(reference.letters(request), abs=2e-4)


def test_a_prompt_longer_than_the_store_is_still_right(llama, monkeypatch):
    monkeypatch.setattr(tree, "_CPU_STORE", 50 * BYTES_PER_TOKEN)
    engine, request = start(llama), ask("one two three " * 400)
    finish(engine, [ask("one")])
    (reply,) = finish(engine, [request])
    assert logprobs(reply) == pytest.approx(Reference(llama).letters(request), abs=2e-4)


async def test_a_growing_prefix_is_kept_between_calls(tiny):
    folder = tiny()
    backend = LocalBackend(folder)
    requests = [ask(*["A step was taken. "] * steps) for steps in range(1, 8)]
    replies = [await backend.complete(request) for request in requests]
    assert computed(replies) == distinct(Reference(folder), requests)


def test_replies_come_as_they_are_done_and_cancelled_work_is_dropped(llama):
    engine = start(llama)
    first, second, third = orders = [Order(ask(f"{w} " * 400), 0) for w in ("red", "tan", "blue")]
    engine.step(orders)
    assert first.future.done() and not second.future.done()
    second.future.cancel()
    third.future.cancel()
    engine.step([])
    assert not engine.busy
    assert computed(finish(engine, [third.request])) > 400


def test_a_reply_is_written_once(llama):
    engine = start(llama)
    first, other = finish(engine, [write(seed=1), write(seed=2)])
    again = Order(write(seed=1), 0)
    engine.step([again])
    assert again.future.result(timeout=0).text == first.text != other.text


def test_a_long_reply_is_announced(tiny, monkeypatch, caplog):
    monkeypatch.setattr(forecast, "_ROOM_COST", 10**11)
    engine = start(tiny())
    finish(engine, [ask()])
    assert not caplog.messages
    finish(engine, [write()])
    assert "then a written reply" in caplog.text


def test_a_failed_pass_leaves_nothing_wrong_in_the_store(llama):
    stop, request = threading.Event(), ask("Once more.")
    engine = start(llama, stop)
    stop.set()
    with pytest.raises(RequestError, match="exiting"):
        finish(engine, [request])
    stop.clear()
    (reply,) = finish(engine, [request])
    assert logprobs(reply) == pytest.approx(Reference(llama).letters(request), abs=2e-4)
