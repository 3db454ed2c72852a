import json

import pytest

from tests.support.chat_server import refusal

QUALITY = {"poor": 0.1, "best": 0.9, "fair": 0.5}


@pytest.fixture
def server(chat_server):
    """Its model `writer` gives the answers in turn, `broken` refuses, and any other verifies."""
    answers = list(QUALITY)

    def fault(body, reply):
        if body["model"] == "writer":
            reply["choices"][0]["message"]["content"] = answers.pop()
        return refusal(401, "bad key") if body["model"] == "broken" else None

    return chat_server(QUALITY, fault)


def test_it_prints_the_best_answer_alone_and_the_costs_beside_it(cli, server):
    done = cli("best-of", "Do it.", "-g", "writer", "-n", 3, "-m", "judge")
    assert (done.status, done.out) == (0, "best\n")
    assert "Generating: 3 calls" in done.err and "Verifying with compatible:judge" in done.err


def test_json_and_rounds(cli, server, tmp_path):
    arguments = ("-g", "writer", "-m", "judge", "--good-enough", 0.8, "--record", "run.jsonl")
    (line,) = cli("best-of", "-", *arguments, "--json", stdin="Do it.").lines
    assert (line["best"], line["candidates"]) == ("best", ["fair", "best"])
    assert line["generation_usage"]["calls"] == 2
    assert '"readings"' in (tmp_path / "run.jsonl").read_text()


def test_when_the_verifier_fails_the_samples_are_still_printed(cli, server):
    done = cli("best-of", "Do it.", "-g", "writer", "-n", 3, "-m", "broken", "--json")
    assert done.status == 3
    assert (done.lines[0]["index"], set(done.lines[0]["candidates"])) == (None, set(QUALITY))


def test_a_calibration_turns_its_rewards_into_chances(cli, server, tmp_path):
    task = {"problem": "Do it.", "candidates": list(QUALITY), "labels": [0, 1, 0]}
    (tmp_path / "tasks.jsonl").write_text(f"{json.dumps(task)}\n" * 10)
    cli("eval", "tasks.jsonl", "-m", "judge", "--fit", "fit.json")
    arguments = ("-g", "writer", "-n", 3, "-m", "judge", "--calibration", "fit.json", "--json")
    (line,) = cli("best-of", "Do it.", *arguments).lines
    assert line["rewards"][line["candidates"].index("fair")] < 0.3
