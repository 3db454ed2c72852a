import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.backends.local.chat import Chat
from finegrade.backends.local.checkpoint import locate
from finegrade.backends.local.loading import load
from finegrade.backends.local.tokens import Vocabulary
from finegrade.backends.protocol import Request
from tests.support.local import ask

TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"
REFUSES = "{% if messages[0].role == 'system' %}{{ raise_exception('No.') }}{% endif %}" + TURNS
DROPS = TURNS.replace("in messages", "in messages if m.role != 'system'")


def open_chat(folder):
    loaded = load(locate(folder), "cpu", None, threading.Event())
    return Chat(Vocabulary(loaded.tokenizer), loaded.vision), loaded.tokenizer


@pytest.fixture(scope="module")
def chat(llama):
    return open_chat(llama)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (TURNS + "<think>", "[system]You judge.[user]Is it right?[assistant]<think></think>\n\n"),
        (REFUSES, "[user]You judge.\n\nIs it right?[assistant]"),
        (DROPS, "[user]You judge.\n\nIs it right?[assistant]"),
        (None, "You judge.\n\nIs it right?\n\n"),
    ],
)
def test_every_template_shows_the_whole_request(tiny, template, expected):
    chat, tokenizer = open_chat(tiny(chat_template=template))
    assert tokenizer.decode(list(chat.encode(ask()).tokens)) == expected + "<score>"


FRAGMENTS = ["<|im_end|>", "<|im_start|>", "<|im_", "end|>", "<", "\n", " ", "é", "{{ 1 }}"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_users_text_stays_text(chat, system, shared, question, prefill):
    chat, tokenizer = chat
    tokens = list(chat.encode(Request("S" + system, (shared,), question, 1, prefill)).tokens)
    assert [token for token in tokens if token in tokenizer.all_special_ids] == [1, 2, 1, 2, 1]
    assert tokenizer.decode(tokens) == (
        f"<|im_start|>system\nS{system}<|im_end|>\n<|im_start|>user\n{shared}{question}<|im_end|>\n"
        f"<|im_start|>assistant\n{prefill}"
    )
