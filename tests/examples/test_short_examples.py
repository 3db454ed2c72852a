"""The short examples, run as scripts against a scripted server."""

import runpy

import pytest

from finegrade import USAGE


@pytest.fixture
def run(capsys):
    def lines(name):
        USAGE.reset()
        runpy.run_module(f"examples.{name}", run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return lines


def test_the_judge_ties_on_close_runs_and_the_verifier_does_not(run, chat_server):
    server = chat_server(lambda text: 0.96 if "| sort | uniq" in text else 0.94)
    assert run("terminal_runs") == [
        "judge     right run 0.9474  wrong run 0.9474  a tie",
        "verifier  right run 0.9600  wrong run 0.9400  picks the right run",
    ]
    assert len(server.requests) == 2 * 3  # runs and criteria: the second read-out is free


def test_the_verifier_keeps_the_doubt_about_a_patch(run, chat_server):
    chat_server(lambda text: 0.98)
    *readings, judge, verifier = run("one_patch")
    assert readings[1].startswith("  the judge says A; the verifier sees A 62%, B 38%")
    assert (judge.split(), verifier.split()) == (["judge", "1.0000"], ["verifier", "0.9800"])


def test_a_program_for_llm_verifier_runs(run, chat_server):
    chat_server(lambda text: 0.9 if "n % 2 == 0" in text else 0.2)
    said = dict(line.split(": ", 1) for line in run("from_llm_verifier"))
    assert said["best"].startswith("n % 2 == 0,")
    assert (said["pair"], said["progress"]) == ("0.200 against 0.900", "[0.2, 0.9]")
    assert int(said["default"].split()[1]) < int(said["tournament"].split()[1])
    assert "budget" in said["no result"]
