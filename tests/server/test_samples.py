"""A stream, however a server cuts it, stands for the same action as the whole reply."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade import InputError
from finegrade.content import text_of
from finegrade.server.proxy import chat, messages
from finegrade.server.proxy.conversation import action_of
from finegrade.server.proxy.samples import Sample
from finegrade.server.proxy.upstream import Reply
from tests.support.upstream import reply

WIRES = pytest.mark.parametrize(("wire", "path"), [(chat, "/completions"), (messages, "/messages")])
STREAM = {"stream": True, "stream_options": {"include_usage": True}}


def streamed(wire, body):
    return Sample.read(wire, Reply(200, {"content-type": "text/event-stream"}, body))


@WIRES
@settings(derandomize=True, max_examples=40, deadline=None)
@given(command=st.text(), text=st.text(), line_end=st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_folds_into_the_whole_reply(wire, path, command, text, line_end):
    whole = Sample.read(wire, Reply(200, {}, reply(path, {}, 1, command, text).body))
    events = b": hello\n\n" + reply(path, STREAM, 2, command, text).body
    sample = streamed(wire, events.replace(b"\n", line_end))

    assert (sample.action, sample.usage) == (whole.action, whole.usage)
    assert streamed(wire, sample.billed(sample.counts).body).action == whole.action


@WIRES
def test_a_stream_that_breaks_off_is_no_sample(wire, path):
    events = reply(path, {"stream": True}, 1, "ls").body
    for end in range(0, events.index(b'"tool_calls"}' if wire is chat else b"message_stop"), 37):
        with pytest.raises(InputError):
            streamed(wire, events[:end])


def test_parallel_tool_calls_stay_apart():
    pieces = [(0, "read", '{"pa'), (1, "write", '{"to": '), (0, None, 'th": "a"}'), (1, None, "1}")]
    calls = [{"index": i, "function": {"name": n, "arguments": a}} for i, n, a in pieces]
    choices = [*({"delta": {"tool_calls": [call]}} for call in calls), {"finish_reason": "stop"}]
    body = "".join(f"data:{json.dumps({'choices': [choice]})}\n\n" for choice in choices)
    assert (
        text_of(streamed(chat, body.encode()).action)
        == "[call read]\npath: a\n[call write]\nto: 1\n"
    )


def streamed_action(*deltas):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
    return text_of(action_of(chat.message(chat.fold([{"choices": [c]} for c in choices]))))


def test_streamed_content_may_come_in_parts():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = {"content": [thinking, {"type": "text", "text": "Use "}]}
    assert streamed_action(parts, {"content": "pytest."}) == "[agent]\nUse pytest.\n"


@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_streamed_calls_stay_apart_when_their_index_does_not_tell_them_apart(index):
    calls = [
        {"id": "a", "function": {"name": "read", "arguments": '{"path": '}},
        {"function": {"arguments": '"x"}'}},
        {"id": "b", "function": {"name": "bash", "arguments": {"command": "ls"}}},
    ]
    action = streamed_action(*({"tool_calls": [call | index]} for call in calls))
    assert action == "[call read]\npath: x\n[call bash]\nls\n"
