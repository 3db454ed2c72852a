import asyncio
import itertools
import json
import sqlite3
import subprocess
import sys
import threading

import pytest

import finegrade
from finegrade.content import Image
from finegrade.testing import ScriptedVerifier
from tests.support.chat_server import HANG


def test_a_cache_answers_only_the_same_question(tmp_path):
    model = ScriptedVerifier(lambda text: 0.5)
    same = {"problem": "A task.", "candidate": "An answer.", "model": model}
    same |= {"cache": tmp_path / "cache.db", "criteria": {"Right": "Is it right?"}}
    finegrade.score(**same)
    assert finegrade.score(**same).usage == finegrade.Usage(cache_hits=1)
    for change in [
        {"problem": "Another task."},
        {"candidate": "Another answer."},
        {"model": ScriptedVerifier(lambda text: 0.5)},
        {"criteria": {"Right": "Is it quite right?"}},
        {"images": Image(b"one", "image/png")},
        {"images": Image(b"two", "image/png")},
        {"ground_truth_note": "A note."},
        {"scale": 5},
        {"scale": {"good": 1, "bad": 0}},
        {"scale": {"good": 0.9, "bad": 0}},
        {"reasoning": False},
        {"seed": 1},
        {"scorer": ScriptedVerifier(lambda text: 0.5)},
    ]:
        assert finegrade.score(**same | change).usage.cache_hits == 0, change


def test_a_deleted_cache_is_gone(tmp_path):
    verifier = finegrade.Verifier(ScriptedVerifier(float), cache=tmp_path / "kept" / "cache.db")
    verifier.score("A task.", "0.5")
    for file in (tmp_path / "kept").iterdir():
        file.unlink()
    assert verifier.score("A task.", "0.5").usage.calls == 1


def foreign_database(path):
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE readings (key, value)")


@pytest.mark.parametrize("make", [lambda path: path.write_text('{"a": 1}'), foreign_database])
def test_a_file_that_is_not_our_cache_is_refused_and_untouched(tmp_path, make):
    path = tmp_path / "notes"
    make(path)
    before = path.read_bytes()
    with pytest.raises(finegrade.InputError, match="notes cannot serve as a finegrade cache"):
        finegrade.score("A task.", "0.5", model=ScriptedVerifier(float), cache=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


async def test_equal_readings_in_flight_are_paid_once(chat_server):
    server = chat_server(float)
    results = await asyncio.gather(*(finegrade.ascore("A task.", "0.5") for _ in range(5)))
    assert {round(result.value, 6) for result in results} == {0.5}
    assert len(server.requests) == sum(result.usage.calls for result in results) == 1


@pytest.fixture
def command(tmp_path):
    tasks = [{"problem": f"Task {n}", "candidates": ["0.2", "0.8"]} for n in range(30)]
    (tmp_path / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    options = ["--json", "--strategy", "pointwise", "--max-workers", "1"]
    return [sys.executable, "-m", "finegrade", "select", tmp_path / "tasks.jsonl", *options]


def picks(output):
    return [json.loads(line)["index"] for line in output.splitlines()]


def test_a_killed_batch_pays_again_only_for_what_was_in_flight(chat_server, command):
    stalled, numbers = threading.Event(), itertools.count()
    server = chat_server(float, lambda *_: (stalled.set() or HANG) if next(numbers) == 25 else None)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        assert stalled.wait(120)
        process.kill()
    assert picks(subprocess.check_output(command)) == [1] * 30
    assert len(server.requests) == 61


def test_two_processes_share_one_cache(chat_server, command):
    chat_server(float)
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert [picks(process.communicate()[0]) for process in processes] == [[1] * 30] * 2
    assert [process.returncode for process in processes] == [0, 0]
