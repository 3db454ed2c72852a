import datetime
import json

import pyarrow
import pytest
from pyarrow import parquet

from finegrade.errors import InputError
from finegrade.tasks import BadTask, load_tasks
from finegrade.tasks.finding import count_all

ROWS = [
    {"id": n, "problem": f"Größe {n}", "candidates": ["a", "b\nc"], "labels": [1.0, None]}
    for n in range(150)
]


def saved(path, rows, **options):
    parquet.write_table(pyarrow.Table.from_pylist(rows), path, **options)
    return path


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_it_gives_the_tasks_that_json_lines_does(tmp_path, compression):
    path = saved(tmp_path / "t.parquet", ROWS, row_group_size=70, compression=compression)
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    assert list(load_tasks(path)) == list(load_tasks(tmp_path / "t.jsonl"))
    assert count_all([path]) == 150


def test_bytes_dates_and_json_in_a_cell_are_read(tmp_path):
    row = {"ID": datetime.date(2026, 1, 2), "Problem": "é".encode(), "candidates": '["a", "b"]'}
    (task,) = load_tasks(saved(tmp_path / "t.parquet", [row]))
    assert (task.id, task.problem, task.candidates) == ("2026-01-02", "é", ("a", "b"))


def test_a_bad_row_spoils_only_itself(tmp_path):
    rows = [ROWS[0], ROWS[1] | {"problem": None}, ROWS[2]]
    _, bad, last = load_tasks(saved(tmp_path / "t.parquet", rows))
    assert isinstance(bad, BadTask) and "row 2" in str(bad.error)
    assert last.id == 2


@pytest.mark.parametrize("kept", [0, 4, 300])
def test_a_cut_file_is_refused(tmp_path, kept):
    path = saved(tmp_path / "t.parquet", ROWS)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"t\.parquet: it cannot be read as Parquet"):
        list(load_tasks(path))
