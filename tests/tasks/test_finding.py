import json
import tarfile

import pytest

from finegrade import InputError
from finegrade.tasks import BadTask, load_tasks


def write(path, data, lines=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in data) if lines else json.dumps(data))
    return path


def trial(job, task, name, reward):
    steps = [{"source": "user", "message": f"Do {task}."}, {"source": "agent", "message": name}]
    folder = job / f"{task}__{name}"
    write(folder / "agent/trajectory.json", {"schema_version": "ATIF-v1.6", "steps": steps})
    verdict = None if reward is None else {"rewards": {"reward": reward}}
    result = {"task_name": task, "trial_name": folder.name, "verifier_result": verdict}
    write(folder / "result.json", result)


@pytest.fixture
def jobs(tmp_path):
    for job, rewards in {"one": (1, 0), "two": (0, None)}.items():
        for task, reward in zip("ab", rewards, strict=True):
            trial(tmp_path / "jobs" / job, task, job, reward)
    return tmp_path / "jobs"


def outline(*paths):
    return [(task.id, task.problem, task.labels, task.sources) for task in load_tasks(*paths)]


def test_runs_of_one_task_meet_across_jobs_paths_and_archives(jobs, tmp_path):
    expected = [("a", "Do a.", (1, 0), ("one", "two")), ("b", "Do b.", (0, None), ("one", "two"))]
    with tarfile.open(tmp_path / "jobs.tar.gz", "w:gz") as archive:
        archive.add(jobs, "jobs")
    assert outline(jobs) == outline(jobs / "one", jobs / "two") == expected
    assert outline(tmp_path / "jobs.tar.gz") == expected


def test_select_takes_a_folder_of_runs_and_names_their_sources(jobs, cli, chat_server):
    chat_server(lambda text: float("two" in text))
    lines = cli("select", jobs, "--json").lines
    assert [(line["id"], line["sources"][line["index"]]) for line in lines] == [
        ("a", "two"),
        ("b", "two"),
    ]
    assert "id" not in cli("score", jobs / "one/a__one", "--json").lines[0]


def test_runs_with_no_id_are_grouped_by_their_problem(tmp_path):
    for name, problem in enumerate(["Add.", "Sort.", "Add."]):
        turns = [{"role": "user", "content": problem}, {"role": "assistant", "content": "Done."}]
        write(tmp_path / f"{name}.json", turns)
    found = [(task.problem, task.sources, task.labels) for task in load_tasks(tmp_path)]
    assert found == [("Add.", ("0.json", "2.json"), None), ("Sort.", ("1.json",), None)]


def test_the_papers_swe_bench_layout(tmp_path):
    messages = [
        {"role": "user", "content": "<pr_description>Fix it.</pr_description>"},
        {"role": "assistant", "content": "Fixed."},
    ]
    for run, reward in {"opus": 1, "flash": 0}.items():
        row = {"instance_id": "x-1", "messages": json.dumps(messages), "output_patch": "diff"}
        write(tmp_path / run / "data_cache.json", [row | {"reward": reward}])
    assert outline(tmp_path) == [("x-1", "Fix it.", (0, 1), ("flash", "opus"))]


def test_the_papers_medagentbench_layout(tmp_path):
    write(tmp_path / "problems.json", [{"id": "task1_1", "instruction": "Find.", "sol": ["42"]}])
    for run, status in {"run1": "completedCorrect", "run2": "completedIncorrect"}.items():
        folder, history = tmp_path / "trajs/model" / run, [{"role": "agent", "content": "GET"}]
        line = {"index": 0, "error": None, "output": {"history": history}}
        write(folder / "trajectories.jsonl", [line], lines=True)
        write(
            folder / "results.json", {"custom": {"raw_results": [{"index": 0, "status": status}]}}
        )
    assert outline(tmp_path) == [("task1_1", "Find.", (1, 0), ("run1", "run2"))]


def test_a_roboreward_split_gives_disjoint_pairs_of_one_task(tmp_path):
    rows = [
        {"file_name": f"{n}.mp4", "task": f"Task {n % 3}", "reward": n % 5 + 1} for n in range(90)
    ]
    by_name = {row["file_name"]: row for row in rows}
    for name in by_name:
        (tmp_path / name).touch()
    write(tmp_path / "metadata.jsonl", [*rows, {"task": "No file"}], lines=True)
    bad, *tasks = load_tasks(tmp_path)
    assert isinstance(bad, BadTask) and "line 91" in str(bad.error)
    names = [path.name for task in tasks for path in task.candidates]
    assert len(set(names)) == len(names) > 70
    for task in tasks:
        a, b = (by_name[path.name] for path in task.candidates)
        assert a["task"] == b["task"] == task.problem
        assert task.labels == (a["reward"] > b["reward"], a["reward"] < b["reward"]) != (0, 0)
    assert {task.labels for task in tasks} == {(1, 0), (0, 1)}
    assert list(load_tasks(tmp_path / "metadata.jsonl"))[1:] == tasks


def test_a_file_that_is_neither_gets_the_task_readers_message(tmp_path):
    with pytest.raises(InputError, match="'candidates' is missing"):
        list(load_tasks(write(tmp_path / "tasks.jsonl", {"problem": "Add."})))
    with pytest.raises(InputError, match="Cannot read"):
        list(load_tasks(tmp_path / "absent.jsonl"))
