"""However a log comes in, its outcome never reaches the verifier."""

import json
import os
import threading

import pytest

MESSAGES = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "Seven."}]
LOG = json.dumps({"messages": MESSAGES, "reward": 0.125})


@pytest.fixture(autouse=True)
def server(chat_server):
    return chat_server(lambda text: 0.5)


@pytest.mark.parametrize("command", ["score", "track"])
def test_a_log_on_standard_input_is_read_as_a_run(cli, server, command):
    assert cli(command, "-p", "Count.", "-", stdin=LOG).status == 0
    assert "Seven." in str(server.requests) and "0.125" not in str(server.requests)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("text", [LOG, "Seven."])
def test_a_pipe_is_read_once(cli, server, tmp_path, text):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=(text,), daemon=True).start()
    assert cli("score", "-p", "Count.", "pipe").status == 0
    assert "Seven." in str(server.requests) and "0.125" not in str(server.requests)


@pytest.mark.parametrize(
    "log",
    [
        {"trajectory": MESSAGES, "reward": 1},
        {"conversation": MESSAGES, "resolved": True},
        {"problem": "Count.", "steps": ["Seven."], "label": 1},
        {"trial_name": "a", "verifier_result": {"rewards": {"reward": 1}}},
    ],
)
def test_an_unknown_log_with_its_outcome_is_refused(cli, server, tmp_path, log):
    (tmp_path / "run.json").write_text(json.dumps(log))
    done = cli("score", "-p", "Count.", "run.json")
    assert (done.status, server.requests) == (2, [])
    assert "would show its" in done.err and "Known formats" in done.err


@pytest.mark.parametrize(
    "answer", ['{"label": 3}', '{"steps": ["Boil."], "label": "Tea"}', 'Set "reward": 1.']
)
def test_an_answer_with_such_words_is_still_text(cli, server, tmp_path, answer):
    (tmp_path / "answer.json").write_text(answer)
    assert cli("score", "-p", "Count.", "answer.json").status == 0
    assert answer in str(server.requests)
