import json

import pytest

from tests.support.records import every_kind


@pytest.fixture
def record(tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("".join(json.dumps(one) + "\n" for one in every_kind("Größe").values()))
    return path


def test_the_page_goes_beside_the_record_and_may_be_made_again(cli, record):
    for _ in range(2):
        assert cli("report", "run.jsonl", "--json").lines[0]["html"] == "run.html"
    page = record.with_suffix(".html").read_text("utf-8")
    assert page.startswith("<!doctype html>") and page.count("<!doctype") == 1 and "Größe" in page


def test_csv_is_marked_as_utf8_for_spreadsheets(cli, record, tmp_path):
    for _ in range(2):
        assert cli("report", record, record, "--csv", "out.csv").status == 0
    text = (tmp_path / "out.csv").read_text("utf-8")
    assert text.startswith('\ufeff"id",') and text.count("failure Größe") == 2
    assert not (tmp_path / "run.html").exists()


@pytest.mark.parametrize("option", ["--out", "--csv"])
def test_no_other_file_is_written_over(cli, record, option):
    before = record.read_bytes()
    ended = cli("report", record, option, record)
    assert (ended.status, record.read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no records"),
        ('{"problem": "A task"}', "not a run record"),
        ('{"finegrade": 1, "kind": "selection", "scores": "high"}', "$.scores"),
    ],
)
def test_bad_input_leaves_the_earlier_page(cli, record, text, message):
    cli("report", record)
    before = record.with_suffix(".html").read_bytes()
    record.write_text(text)
    ended = cli("report", record)
    assert ended.status == 2 and message in ended.err
    assert record.with_suffix(".html").read_bytes() == before
