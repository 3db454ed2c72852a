import json
import os
import signal
import subprocess
import sys
import threading
from importlib.metadata import version

import pytest

from finegrade.verifier import tuning
from tests.support.chat_server import HANG, refusal

TASKS = [
    {"id": "first", "problem": "A task.", "candidates": ["0.2", "0.8"]},
    {"problem": "Another task.", "candidates": ["0.9", "0.1"]},
]
JSONL = "".join(json.dumps(task) + "\n" for task in TASKS)
CSV = "Tasks\r\n\r\nID;Problem;Candidate 1;Candidate 2\r\nfirst;One;0.2;0.8\r\n1;Two;0.9;0.1\r\n"


@pytest.fixture(autouse=True)
def server(chat_server):
    return chat_server(float)


def test_select_prints_a_table(cli):
    done = cli("select", "-p", "A task.", "0.2", "0.8")
    assert done.status == 0
    assert done.out.splitlines()[1].split()[:2] == ["1", "1"]
    assert "logprobs" in done.err


@pytest.mark.parametrize(("threshold", "status"), [(0.7, 0), (0.9, 1)])
def test_a_threshold_sets_the_exit_status(cli, threshold, status):
    done = cli("score", "-p", "A task.", "--threshold", threshold, "--json", stdin="0.8")
    assert (done.status, done.lines[0]["value"]) == (status, pytest.approx(0.8))
    assert ("Under the threshold of 0.9: 0.80000" in done.err) == bool(status)


def test_a_threshold_on_an_uncalibrated_embedded_model_is_warned_of(cli):
    command = ("score", "-p", "A task.", "0.8", "--threshold", 0.5, "--dry-run")
    assert "--calibration" in cli(*command, "-m", "local:HuggingFaceTB/SmolLM2-135M-Instruct").err
    assert "--calibration" not in cli(*command).err
    default = (*command, "-m", tuning.MODEL)
    assert "--calibration" not in cli(*default).err
    assert "--calibration" in cli(*default, "-c", "code").err


def test_a_failure_never_passes_a_threshold(cli, server):
    server.fault = lambda body, reply: refusal(500, "down")
    done = cli("score", "-p", "A task.", "0.8", "--threshold", 0)
    assert (done.status, done.out, "down" in done.err) == (3, "", True)


def test_arguments_may_be_files(cli, tmp_path):
    for name, text in {"task.md": "A task.", "a.txt": "0.3", "b.txt": "0.6"}.items():
        (tmp_path / name).write_text(text)
    (line,) = cli("compare", "-p", "task.md", "a.txt", "b.txt", "--json").lines
    assert line["rewards"] == pytest.approx([0.3, 0.6])


def test_a_mistyped_file_name_is_not_judged(cli, server):
    done = cli("score", "-p", "A task.", "answr.txt")
    assert (done.status, server.requests) == (2, [])
    assert "no file answr.txt" in done.err


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.jsonl", JSONL), ("t.json", json.dumps(TASKS)), ("t.csv", CSV), ("-", JSONL)],
)
def test_a_task_file_gives_a_line_a_task(cli, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    lines = cli("select", name, "--json", stdin=text).lines
    assert [(str(line["id"]), line["index"]) for line in lines] == [("first", 1), ("1", 0)]


def test_score_and_compare_take_task_files(cli):
    scored = cli("score", "--json", stdin=JSONL).lines
    assert [(line["candidate"], round(line["value"], 3)) for line in scored[1:3]] == [
        (1, 0.8),
        (0, 0.9),
    ]
    assert cli("compare", stdin=JSONL).out.splitlines()[0] == "first  rewards 0.20000 0.80000"


def test_a_bad_line_is_named_and_the_rest_finish(cli, tmp_path):
    (tmp_path / "t.jsonl").write_text(JSONL + "{oops\n" + JSONL)
    done = cli("select", "t.jsonl", "--json")
    assert (done.status, [line["index"] for line in done.lines]) == (2, [1, 0, None, 1, 0])
    assert "t.jsonl, line 3" in done.err


def test_an_unjudged_task_is_reported_and_the_rest_finish(cli, server):
    server.fault = lambda body, _: refusal(500, "down") if "A task." in str(body) else None
    done = cli("select", "--json", stdin=JSONL)
    assert (done.status, [line["index"] for line in done.lines]) == (3, [None, 0])
    assert "task first" in done.err


@pytest.mark.parametrize("name", ["empty.jsonl", "missing.jsonl"])
def test_a_file_with_no_tasks_is_named(cli, tmp_path, name):
    (tmp_path / "empty.jsonl").touch()
    done = cli("select", name)
    assert (done.status, name in done.err) == (2, True)


def test_commands_use_the_cache_unless_told_not_to(cli):
    calls = [
        cli("score", "-p", "A task.", "0.5", "--json", *flags).lines[0]["usage"]["calls"]
        for flags in ([], [], ["--no-cache"])
    ]
    assert calls == [1, 0, 1]


def test_a_dry_run_sends_no_prompt(cli, server):
    (usage,) = cli("select", "--dry-run", "--json", "--price", "1,2", stdin=JSONL).lines
    assert usage["calls"] > 0 and usage["dollars"] > 0
    assert not server.requests


def test_a_record_never_overwrites_another_file(cli, tmp_path):
    (tmp_path / "t.jsonl").write_text(JSONL)
    assert cli("select", "t.jsonl", "--record", "t.jsonl").status == 2
    assert (tmp_path / "t.jsonl").read_text() == JSONL
    for _ in range(2):
        assert cli("select", "t.jsonl", "--record", "run.jsonl").status == 0
    assert len((tmp_path / "run.jsonl").read_text().splitlines()) == 2


def test_a_run_that_fails_at_once_keeps_the_earlier_record(cli, server, tmp_path):
    cli("select", "--record", "run.jsonl", stdin=JSONL)
    before = (tmp_path / "run.jsonl").read_text()
    server.fault = lambda body, reply: refusal(401, "no")
    assert cli("select", "--record", "run.jsonl", "--no-cache", stdin=JSONL).status == 3
    assert (tmp_path / "run.jsonl").read_text() == before


def test_users_text_cannot_steer_the_terminal(cli, chat_server):
    chat_server(lambda text: 0.5)
    done = cli("select", "-p", "A task.", "\x1b[2J[bold]one", "two")
    assert "\x1b" not in done.out
    assert "[bold]one" in done.out


def test_settings_come_from_a_dotenv_file(cli, server, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={server.url}\n")
    assert (cli("score", "-p", "A task.", "0.5").status, len(server.requests)) == (0, 1)


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_ends_the_command_and_its_requests(server):
    stalled = threading.Event()
    server.fault = lambda body, reply: stalled.set() or HANG
    command = [sys.executable, "-m", "finegrade", "select", "-p", "A task.", "--max-workers", "1"]
    with subprocess.Popen(
        [*command, "0.1", "0.2", "0.3"],
    ) as process:
        assert stalled.wait(120)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert len(server.requests) == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_not_a_low_score(cli):
    done = cli("score", "-p", "A task.", "0.8", "--record", "/dev/full")
    assert (done.status, "No space" in done.err) == (2, True)


def test_a_task_file_beside_a_problem_is_pointed_out(cli, tmp_path):
    (tmp_path / "tasks.jsonl").write_text(JSONL)
    assert "leave out --problem" in cli("select", "-p", "A task.", "tasks.jsonl").err


def test_a_forgotten_problem_is_pointed_out(cli, tmp_path):
    (tmp_path / "answer.md").write_text("0.8")
    done = cli("score", "answer.md")
    assert (done.status, done.err.endswith("with --problem.\n")) == (2, True)


def test_an_error_before_any_call_is_the_last_line(cli):
    done = cli("compare", "-p", "A task.", "0.1", "0.2", "0.3")
    assert done.err.splitlines()[-1].startswith("Error: A comparison takes two")


def test_the_line_of_a_task_names_the_source_of_its_pick(cli):
    done = cli("select", stdin=json.dumps(TASKS[0] | {"sources": ["small", "large"]}))
    assert done.out.endswith("  from large\n")


def test_a_candidate_may_start_with_a_dash(cli):
    (line,) = cli("select", "--json", "-p", "A task.", "--", "-5", "0.5").lines
    assert line["index"] == 1


def test_the_version_and_the_short_flag_for_help(cli):
    assert cli("--version").out == f"finegrade {version('finegrade')}\n"
    assert cli("select", "-h").out == cli("select", "--help").out != ""
