import csv
import io

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from finegrade.errors import InputError
from finegrade.report import write_csv
from finegrade.verifier.record import header
from tests.support.records import evaluation, every_kind


def rows(records, **options):
    file = io.StringIO(newline="")
    write_csv(records, file, **options)
    file.seek(0)
    return list(csv.DictReader(file))


def test_a_selection_has_a_row_for_each_candidate_and_is_paid_for_once():
    record = every_kind()["selection"]
    found = rows([record])
    assert [float(row["reward"]) for row in found] == record["rewards"]
    assert [row["text"] for row in found] == record["candidates"]
    assert [row["candidate"] for row in found if row["picked"] == "1"] == [str(record["index"])]
    assert sum(int(row["calls"] or 0) for row in found) == record["usage"]["calls"]


@pytest.mark.parametrize("evidence", [True, False])
def test_every_kind_has_rows_and_a_missing_score_is_no_number(evidence):
    records = every_kind(evidence=evidence)
    assert [len(rows([record])) for record in records.values()] == [4, 1, 2, 4, 3, 1]
    (failed,) = rows([records["failure"]])
    assert (failed["score"], failed["reward"], failed["error"]) == ("", "", "Add two numbers.")


@settings(derandomize=True, deadline=None)
@given(st.text("=+-@ \t\r\n\",;'a1"))
@example("=1+1")
def test_text_never_starts_a_formula_and_stays_in_its_cell(text):
    (row,) = rows([header("score") | {"id": text, "value": 0.5, "candidates": [text]}])
    for cell in (row["id"], row["text"]):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(tuple("=+-@"))


def test_a_long_text_is_cut_to_fit_a_cell():
    (row,) = rows([header("score") | {"value": 0.5, "candidates": ["😀" * 20_000]}])
    assert row["text"] == "😀" * 16_000 + " [cut]"


def test_figures_keep_their_intervals():
    records = evaluation(8, vary=("k=1",))
    found = {(row["setting"], row["figure"]): row for row in rows(records, figures=True)}
    selected = {key: float(found["verifier", "selected"][key]) for key in ("value", "low", "high")}
    assert selected == records[-1]["verifier"]["selected"]
    assert {("", "oracle"), ("shortest", "selected"), ("k=1", "cost.per_task.calls")} <= {*found}
    with pytest.raises(InputError, match="no evaluation"):
        rows(records[:-1], figures=True)
