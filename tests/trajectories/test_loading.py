import io
import json
import sys
import tarfile

import pytest

from finegrade.errors import InputError
from finegrade.trajectories import UnknownFormatError, limits, load_trajectories, load_trajectory

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

CHAT = [{"role": "user", "content": "Zähle"}, {"role": "assistant", "content": "Fünf"}]
PATCH = "diff --git a/x b/x\n+fixed\n"


def write(root, files):
    for name, data in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        records = data if name.endswith(".jsonl") else [data]
        path.write_text(data if isinstance(data, str) else "\n".join(map(json.dumps, records)))
    return root


def atif(message, **more):
    steps = [{"source": "user", "message": "Task"}, {"source": "agent", "message": message}]
    return {"schema_version": "ATIF-v1.7", "agent": {}, "steps": steps, **more}


def trial(name, verdict):
    return {"task_name": "sort", "trial_name": name, "verifier_result": verdict}


def summary(path):
    return [(run.task_id, run.source, run.label) for run in load_trajectories(path)]


@pytest.fixture
def job(tmp_path):
    files = {
        "result.json": {"n_total_trials": 3},
        "sort__a/result.json": trial("sort__a", {"rewards": {"reward": 1}}),
        "sort__a/agent/trajectory.json": atif("first", continued_trajectory_ref="more.json"),
        "sort__a/agent/more.json": {"steps": [{"source": "agent", "message": "second"}]},
        "sort__a/verifier/test-stdout.txt": "PASSED",
        "sort__b/result.json": trial("sort__b", None),
        "sort__b/agent/trajectory.json": atif("other"),
        "sort__c/result.json": trial("sort__c", {"rewards": {"accuracy": 0}}),
    }
    return write(tmp_path / "success", files)


def test_a_harbor_job_has_a_run_a_trial_and_no_verdict_is_no_label(job):
    assert summary(job) == [("sort", "success", label) for label in (1, None, 0)]


def test_a_trial_shows_its_continuation_and_neither_its_verdict_nor_its_path(job):
    run = load_trajectory(job / "sort__a")
    assert str(run) == "[step 1]\n[agent]\nfirst\n[step 2]\n[agent]\nsecond\n"
    assert run == load_trajectory(job / "sort__a/agent/trajectory.json")


def test_several_runs_are_not_one(job):
    with pytest.raises(InputError, match="several runs"):
        load_trajectory(job)


def test_an_archive_reads_like_its_folder(job, tmp_path):
    with tarfile.open(tmp_path / "job.tar.gz", "w:gz") as tar:
        tar.add(job, job.name)
    assert list(load_trajectories(tmp_path / "job.tar.gz")) == list(load_trajectories(job))


def test_an_archive_member_outside_it_is_refused(tmp_path):
    with tarfile.open(tmp_path / "runs.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../run.json"), io.BytesIO())
    with pytest.raises(InputError, match="outside"):
        load_trajectory(tmp_path / "runs.tar")


def test_atif_images_come_only_from_the_logs_folder(tmp_path):
    parts = [
        {"type": "image", "source": {"media_type": "image/png", "path": name}}
        for name in ("images/in.png", "../out.png")
    ]
    write(tmp_path, {"run/t.json": atif(parts), "run/images/in.png": "in", "out.png": "out"})
    assert [image.data for image in load_trajectory(tmp_path / "run").steps[0].images] == [b"in"]


def test_swebench_submissions_take_verdicts_and_issues_from_beside_them(tmp_path):
    patches = {"a": PATCH, "b": None, "c": PATCH}
    files = {
        "problem_statements.jsonl": [{"instance_id": i, "problem_statement": i * 2} for i in "abc"],
        "one/all_preds.jsonl": [{"instance_id": i, "model_patch": p} for i, p in patches.items()],
        "one/results/results.json": {"resolved": ["a"], "no_logs": ["c"]},
    }
    write(tmp_path, files)
    for path in (tmp_path, tmp_path / "one", tmp_path / "one/all_preds.jsonl"):
        assert summary(path) == [("a", "one", 1), ("b", "one", 0), ("c", "one", None)]
        first, empty, _ = load_trajectories(path)
        assert (first.problem, str(first), str(empty)) == ("aa", f"[step 1]\n[patch]\n{PATCH}", "")


def test_a_patch_beside_the_run_that_made_it_is_not_a_second_run(tmp_path):
    log = {"trajectory_format": "mini-swe-agent-1", "instance_id": "a", "messages": CHAT}
    write(tmp_path, {"a/a.traj.json": log, "preds.json": {"a": {"model_patch": PATCH}}})
    assert "Fünf" in str(load_trajectory(tmp_path))


def test_the_papers_swebench_shards_share_a_source(tmp_path):
    item = {"messages": json.dumps(CHAT), "output_patch": PATCH}
    shards = {f"m/data_cache{n}.json": [{**item, "instance_id": n, "reward": n}] for n in (0, 1)}
    assert summary(write(tmp_path, shards)) == [("0", "m", 0), ("1", "m", 1)]


def test_medagentbench_joins_by_index_and_hides_the_answer(tmp_path):
    turns = [("user", "Harness"), ("agent", "GET /Patient"), ("user", "found"), ("agent", "END")]
    output = {"history": [{"role": role, "content": text} for role, text in turns]}
    problem = {"instruction": "Find", "context": "Today", "sol": ["S653"], "eval_MRN": "S653"}
    statuses = [
        {"index": 1, "status": "completedIncorrect"},
        {"index": 0, "status": "completedCorrect"},
    ]
    files = {
        "problems.json": [{"id": f"t{n}", **problem} for n in range(3)],
        "run1/trajectories.jsonl": [
            {"index": n, "error": None, "output": output if n < 2 else None} for n in (2, 0, 1)
        ],
        "run1/results.json": {"custom": {"raw_results": statuses}},
    }
    write(tmp_path, files)
    assert summary(tmp_path) == [("t0", "run1", 1), ("t1", "run1", 0), ("t2", "run1", None)]
    run = next(load_trajectories(tmp_path))
    assert run.problem == "Find\n\nToday"
    assert str(run) == "[step 1]\n[agent]\nGET /Patient\n[result]\nfound\n[step 2]\n[agent]\nEND\n"


def test_an_inspect_archive_in_zstandard(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps({"eval": {"task": "count"}}))
        sample = {"id": 1, "input": "Zähle", "messages": CHAT, "scores": {"s": {"value": "P"}}}
        archive.writestr("samples/1_epoch_1.json", json.dumps(sample))
    assert summary(tmp_path / "log.eval") == [("count/1", "log epoch 1", 0.5)]


def test_an_openhands_folder_of_events_is_one_run(tmp_path):
    events = {
        f"events/event-0000{n}-id.json": {"kind": "MessageEvent", "source": "", "llm_message": m}
        for n, m in enumerate(CHAT)
    }
    assert str(load_trajectory(write(tmp_path, events))) == "[step 1]\n[agent]\nFünf\n"


def test_a_log_loads_at_every_moment_of_its_last_line(tmp_path):
    lines = [
        json.dumps(message, ensure_ascii=False).encode() + b"\n" for message in [*CHAT, CHAT[1]]
    ]
    for length in range(len(lines[2]) - 1):
        (tmp_path / "live").write_bytes(lines[0] + lines[1] + lines[2][:length])
        assert len(load_trajectory(tmp_path / "live").steps) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "run.txt").write_text(json.dumps(CHAT, ensure_ascii=False), encoding)
    assert load_trajectory(tmp_path / "run.txt").problem == "Zähle"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"reward": 1, "trajectory": {"steps": [', "unfinished at line 1"),
        (f"{json.dumps(CHAT[0])}\n{{oops\n{json.dumps(CHAT[1])}", "at line 2"),
        ("[" * 300 + "]" * 300, "nested"),
        ("[" * 100_000, "nested"),
    ],
    ids=["cut", "middle", "deep", "deeper"],
)
def test_a_damaged_log_is_not_mistaken_for_plain_text(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"run\.json.*{cause}") as caught:
        load_trajectory(write(tmp_path, {"run.json": text}))
    assert not isinstance(caught.value, UnknownFormatError)


@pytest.mark.parametrize("text", ["", "42", "1\n2\n3", '[link] "role": x', '{"a": 1}', "[]"])
def test_plain_answers_are_of_unknown_format(tmp_path, text):
    with pytest.raises(UnknownFormatError):
        load_trajectory(write(tmp_path, {"answer.txt": text}) / "answer.txt")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.json: No such file"):
        load_trajectory(tmp_path / "gone.json")


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        load_trajectory(tmp_path / "big.json")


def test_a_damaged_last_line_that_was_finished_is_an_error(tmp_path):
    lines = '{"role": "user", "content": "Hi"}\n{"role": "assistant", "content": "Hello"}\n{"role'
    (path := tmp_path / "run.jsonl").write_text(lines)
    assert len(load_trajectory(path).steps) == 1
    path.write_text(lines + "\n")
    with pytest.raises(InputError, match="line 3"):
        load_trajectory(path)
