import json
import sys

import pytest

from finegrade import StopRule
from finegrade.cli import main
from finegrade.testing import ScriptedVerifier
from finegrade.verifier import setup


@pytest.fixture
def model(monkeypatch):
    """Each run is worth what its last word says."""
    model = ScriptedVerifier(lambda text: float(text.split()[-1]))
    monkeypatch.setattr(setup, "open_backend", lambda *_: model)
    return model


@pytest.fixture
def run(model, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["finegrade", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def write(path, *curves):
    runs = (
        {"id": f"$run_{n}^$", "problem": f"task {n}", "steps": [*map(str, scores)], "label": label}
        for n, (scores, label) in enumerate(curves)
    )
    path.write_text("".join(json.dumps(run) + "\n" for run in runs))


def test_it_draws_the_curve_and_reports_voc(run):
    status, out, _ = run("track", "-p", "task", "at 0.25", "at 0.5", "--threshold", "0.6")
    assert status == 1
    assert [line.count("█") for line in out.splitlines() if line.startswith("step")] == [10, 20]
    assert "final 0.50000  VOC 1.00000" in out


def test_a_dry_run_counts_the_checkpoints_and_asks_nothing(run, model, tmp_path):
    write(tmp_path / "runs.jsonl", ([0.1, 0.2, 0.9], 1), ([0.3, 0.2], None))
    status, out, _ = run("track", "runs.jsonl", "--every", "2", "--dry-run", "--json")
    assert (status, json.loads(out)["calls"], model.requests) == (0, 3, [])


def test_several_runs_give_a_line_each_a_record_and_one_plot(run, tmp_path):
    pytest.importorskip("matplotlib")
    write(tmp_path / "runs.jsonl", ([0.1, 0.2, 0.9], 1), ([0.3, 0.2, 0.1], None))
    flags = ("--json", "--every", "2", "--plot", "plot.svg", "--record", "record.jsonl")
    status, out, _ = run("track", "runs.jsonl", *flags)
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 0
    assert [(r["steps"], r["label"], r["voc"]) for r in lines] == [
        ([2, 3], 1, 1),
        ([2, 3], None, -1),
    ]
    assert "$run_1^$" in (tmp_path / "plot.svg").read_text()
    assert (tmp_path / "record.jsonl").read_text().count('"readings"') == 2


def test_following_prints_each_step_and_ends_at_a_stop(run, tmp_path):
    write(tmp_path / "log.json", ([0.5, 0.1, 0.9, 0.9], None))
    StopRule(floor=0.2).save(tmp_path / "rule.json")
    status, out, _ = run("track", "log.json", "--follow", "--stop", "rule.json", "--json")
    *steps, last = map(json.loads, out.splitlines())
    assert status == 1
    assert [(line["kind"], line["step"]) for line in steps] == [("step", 1), ("step", 2)]
    assert (last["kind"], last["stopped_at"]) == ("progress", 2)


def test_a_fitted_rule_stops_the_failed_run_only(run, model, tmp_path):
    good, failed = [0.5, 0.6, 0.9], [0.5, 0.1, 0.1]
    write(tmp_path / "runs.jsonl", *[(good, 1), (failed, 0)] * 10, (good, None))
    status, out, err = run(
        "fit-stop", "runs.jsonl", "-o", "rule.json", "--max-lost", "0.2", "--json"
    )
    held_out = json.loads(out)["held_out"]
    assert not status
    assert "1 of 21 runs have no verdict" in err
    assert (held_out["failed_runs"], held_out["steps_saved"]) == (10, 10)
    assert held_out["good_runs_lost"] == 0
    _, out, _ = run("fit-stop", "runs.jsonl", "-o", "rule.json", "--max-lost", "0.2")
    assert "0 of 10" in out
    assert len(model.requests) == 60
    for scores, expected in ((good, 0), (failed, 1)):
        assert run("track", "-p", "task", *map(str, scores), "--stop", "rule.json")[0] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["track", "runs.jsonl", "--plot", "runs.jsonl"], "--plot takes"),
        (["track", "runs.jsonl", "a step"], "not both"),
        (["track", "runs.jsonl", "--dry-run", "--follow"], "Leave out --follow"),
        (["track", "a step"], "task is missing"),
        (["track", "runs.jsonl", "--stop", "runs.jsonl"], "stop rule"),
        (["fit-stop", "runs.jsonl", "-o", "rule.json"], "There are 1."),
        (["fit-stop", "runs.jsonl", "-o", "runs.jsonl"], "Name another file"),
    ],
)
def test_bad_usage_costs_nothing(run, model, tmp_path, arguments, message):
    write(tmp_path / "runs.jsonl", ([0.5], 1), ([0.5], 0))
    status, _, err = run(*arguments)
    assert (status, model.requests) == (2, [])
    assert message in err
