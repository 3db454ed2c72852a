import csv
import io
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from finegrade.errors import InputError
from finegrade.tasks import BadTask, Task, count_tasks, json_records, read_tasks, records

ROWS = [
    {"id": "a", "problem": "2 + 2, in full?", "candidates": ["5", "  é\n4"], "labels": [0, 0.5]},
    {"id": "b", "problem": "Say hi", "candidates": ["hi"]},
]
TASKS = [Task("a", "2 + 2, in full?", ("5", "  é\n4"), (0, 0.5)), Task("b", "Say hi", ("hi",))]
LINES = [json.dumps(row) for row in ROWS]
FORMS = {
    "lines": "\n".join(LINES),
    "joined lines": f"\n{LINES[0]}\n\n\ufeff{LINES[1]}\n",
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wide": "id,problem,candidate_1,candidate_2,label_1,label_2\n"
    'a,"2 + 2, in full?",5,"  é\n4",0,0.5\nb,Say hi,hi,,,\n',
    "spreadsheet": "My tasks;;\n\nID;Problem;Candidate B;Candidate A;Label A;Label B;Notes\n"
    ';;;\na;2 + 2, in full?;"  é\n4";5;FALSE;0,5;x\n\nb;Say hi;;hi\n',
    "list": '\tid\tproblem\tcandidates\tlabels\n0\ta\t2 + 2, in full?\t["5", "  é\\n4"]\t[0, 0.5]\n'
    '1\tb\tSay hi\t["hi"]\t\n',
    "long, scattered": "id|problem|candidate|label\n"
    'a|2 + 2, in full?|5|no\nb|Say hi|hi|\na|2 + 2, in full?|"  é\n4"|0.5\n',
    "long, merged": 'id,problem,candidate,label\na,"2 + 2, in full?",5,0\n,,"  é\n4",0.5\n'
    "id,problem,candidate,label\nb,Say hi,hi,N/A\n",
}


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "tasks"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        tasks = list(read_tasks(path))
        assert count_tasks(path) == len(tasks)
        return tasks

    return read


def line(**fields):
    return json.dumps({"problem": "p", "candidates": ["x", "y"], **fields})


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tasks(read, form):
    assert read(FORMS[form]) == TASKS
    assert read("\ufeff" + FORMS[form].replace("\n", "\r\n")) == TASKS


def test_standard_input_stays_open(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(FORMS["wide"].encode()))
    monkeypatch.setattr("sys.stdin", stdin)
    assert count_tasks("-") is None
    assert list(read_tasks("-")) == TASKS
    assert not stdin.closed


def test_ids_keep_their_type_and_default_to_the_position(read):
    tasks = read("\n".join([line(id=7), line(id="7"), "", line()]))
    assert [task.id for task in tasks] == [7, "7", 2]


def test_kinds_of_candidate(read, tmp_path):
    for name in ("a.mp4", "run.json"):
        (tmp_path / name).touch()
    chat = [{"role": "user", "content": "hi"}]
    given = ["a.mp4", {"path": "run.json"}, "run.json", chat, {"steps": []}, None, 42]
    first, second = read(line(candidates=given, images="a.mp4") + "\n" + line(candidates=["b.png"]))
    assert first.candidates == (tmp_path / "a.mp4", tmp_path / "run.json", *given[2:5], "", "42")
    assert first.images == (tmp_path / "a.mp4",)
    assert second.candidates == ("b.png",)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"problem": "cut', "invalid JSON"),
        ('{"question": "q"}', "'problem' is not among ['question']"),
        (line(candidates="x"), "must be a JSON list"),
        (line(candidates=[]), "at least one"),
        (line(labels=[1]), "2 candidates but 1 labels"),
        (line(labels=[1, "1,000"]), "'1,000' is not a number"),
        (line(id=[1]), "'id' must be"),
        (line(candidates=[{"path": "gone"}]), "no file 'gone'"),
        (line(candidates=["here.png", "gone.png"]), "no file 'gone.png'"),
        (line(candidates=json.loads("[" * 101 + "]" * 101)), "100 levels"),
        ('{"a":' * 100_000, "100 levels"),
        (line().replace("x", "é"), "UTF-8"),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_bad_line_costs_one_task(read, tmp_path, bad, cause, place):
    (tmp_path / "here.png").touch()
    tasks = read("\n".join([*LINES[:place], bad, *LINES[place:]]).encode("latin-1"))
    error = str(tasks.pop(place).error)
    assert f"tasks, line {place + 1}: " in error
    assert cause in error
    assert tasks == TASKS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"[\n{line()},\n{{\n'problem': 1}},\n{line()}]", "line 4: invalid JSON"),
        (f"[\n{line()},", "no closing"),
        ("problem,candidate_1\np,x\nq,one, two\n", "line 3: the row has 3 cells"),
        ('problem,candidate_1\np,x\nq,"open\nr,y\n', "line 3: invalid CSV"),
        ("id,problem,candidate\n1,p,x\n2,q,x\n2,r,y\n", "line 4: the id is that of line 3"),
    ],
)
def test_tasks_before_a_fault_are_kept(read, text, cause):
    good, bad = read(text)
    assert good.problem == "p"
    assert cause in str(bad.error)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (" \n", "no tasks"),
        ("[]", "no tasks"),
        ("problem,candidate\n", "no tasks"),
        ("question,answer\nq,a", "question,answer"),
        ("problem,candidate,Candidate\n", "twice"),
        ("{}\n" * 2000, "first 1000"),
        (FORMS["lines"].encode("utf-16"), "UTF-8"),
    ],
    ids=range(7),
)
def test_unreadable_files_raise(read, data, cause):
    with pytest.raises(InputError, match=f"tasks.*{cause}"):
        read(data)


def test_a_missing_file_raises(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        next(read_tasks(tmp_path / "gone.jsonl"))


def test_oversized_tasks_are_refused(read, monkeypatch):
    for module in (records, json_records):
        monkeypatch.setattr(module, "MAX_TASK_CHARS", 100_000)
    large = line(problem="p" * 300_000)
    assert [type(task) for task in read(f"{large}\n{line()}")] == [BadTask, Task]
    assert "over the limit" in str(read(f"[{line()}, {large}]")[1].error)


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("", line(problem="@") + "\n", ""),
        ("[", line(problem="@") + ",", "]"),
        ("problem,candidate\n", "@,x\n", ""),
    ],
    ids=["lines", "array", "long"],
)
def test_memory_is_flat(tmp_path, start, row, end):
    path = tmp_path / "tasks"
    path.write_text(start + "".join(row.replace("@", f"{i:>10000}") for i in range(500)) + end)
    tracemalloc.start()
    try:
        assert sum(isinstance(task, Task) for task in read_tasks(path)) == 500
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


TEXT = st.text("ab é\"',;\t\n\\[]{}", min_size=1).filter(str.strip)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives(tmp_path_factory, rows, separator):
    expected = [Task(i, problem, (a, b)) for i, (problem, a, b) in enumerate(rows)]
    path = tmp_path_factory.getbasetemp() / "any-text"
    with path.open("w", newline="", encoding="utf-8") as file:
        header = ("problem", "candidate_1", "candidate_2")
        csv.writer(file, delimiter=separator).writerows([header, *rows])
    assert list(read_tasks(path)) == expected

    path.write_text(json.dumps([{"problem": p, "candidates": c} for p, *c in rows], indent=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "CHUNK_CHARS", 3)
        assert list(read_tasks(path)) == expected


def test_public_sets(shared_data):
    assert sum(len(t.labels) for t in read_tasks(shared_data / "sets/gsm8k.jsonl")) == 1200
    videos = [c for task in read_tasks(shared_data / "robot/pairs.jsonl") for c in task.candidates]
    assert sum(video.is_file() for video in videos) == 32
