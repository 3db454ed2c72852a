"""The page, in a real browser."""

import pytest

import finegrade
from finegrade.errors import InputError
from finegrade.report import render
from finegrade.testing import ScriptedVerifier
from finegrade.verifier.record import to_record
from tests.support.records import evaluation, every_kind

MARKUP = "</script><!--<script><img src=x onerror=alert(1)><b id=x>&amp; $data {{7*7}} \u2028 ü😀"


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. No test may end with an error, a dialog or a request for anything else."""
    page, problems, path = browser.new_page(), [], tmp_path / "report.html"
    for event in ("pageerror", "console", "dialog"):
        page.on(event, problems.append)
    page.on("request", lambda sent: sent.url.startswith(path.as_uri()) or problems.append(sent))

    def open_report(records):
        path.write_text(render(records), "utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector("main")
        return page

    yield open_report
    assert [str(problem) for problem in problems] == []


def open_task(page, name):
    page.locator(".task b", has_text=name).first.click()
    page.locator("article h2", has_text=name).wait_for()


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    page.locator("details:not(:has(.body))").first.wait_for(state="detached")


@pytest.mark.parametrize("evidence", [True, False])
def test_every_kind_is_drawn_with_users_text_as_text(show, evidence):
    records = every_kind(MARKUP, evidence)
    page = show(records.values())
    for name, record in records.items():
        open_task(page, name)
        unfold(page)
        shown = page.locator("article").text_content()
        assert record["id"] in shown
        assert not any(word in shown for word in ("cannot be drawn", "undefined", "NaN", "null"))
        assert page.locator(".reading").count() == min(50, len(record.get("readings", ())))
        assert page.locator("img, #x").count() == 0
        if evidence and name != "failure":
            assert page.locator(".problem").text_content() == MARKUP


def test_a_selection_shows_its_ranking_meetings_and_readings(show):
    model = ScriptedVerifier({"poor": 0.1, "good": 0.9, "fair": 0.5})
    result = finegrade.select(
        "Task", ["poor", "good", "fair"], model=model, strategy="round-robin", scale="0-9"
    )
    page = show([to_record(result)])

    assert page.locator(".candidate .glimpse").all_text_contents() == ["good", "fair", "poor"]
    leads = ["+0.400", "+0.800", "-0.400", "+0.400", "-0.800", "-0.400"]
    assert page.locator(".lead").all_text_contents() == leads
    page.locator(".lead").first.click()
    met = [reading for reading in result.readings if set(reading.slots) == {1, 2}]
    assert page.locator(".reading").count() == len(met)
    page.locator(".reading summary").first.click()
    page.wait_for_selector(".reading pre")
    assert page.locator(".reading pre").all_text_contents() == [met[0].reasoning, met[0].prompt]
    assert page.locator("figure").first.locator("small").all_text_contents() == [*"9876543210"]


def test_a_step_that_was_not_judged_is_a_gap_in_the_curve(show):
    record = every_kind()["progress"] | {"scores": [0.1, None, 0.6, 0.9]}
    page = show([record, record])
    assert page.locator("article circle").count() == 3
    assert page.locator("article path").get_attribute("d").count("M") == 2
    assert page.locator("path.faint").count() == 2


def test_an_evaluation_shows_its_figures_ablations_and_costs(show):
    records = evaluation(15, vary=("scale=2,5", "k=1,2"))
    page = show(records)
    tile = page.locator(".tile", has_text="Verifier's pick")
    assert tile.locator("strong").text_content() == f"{records[-1]['selected']:.1%}"
    titles = [chart.get_attribute("aria-label") for chart in page.locator("svg").all()]
    assert titles == [
        "Against free baselines",
        "Accuracy against cost",
        "Varying scale",
        "Varying k",
    ]
    page.select_option("select", "skipped")
    assert page.locator(".task").count() == records[-1]["coverage"]["skipped"] > 0


def test_baselines_alone_are_drawn(show):
    page = show(evaluation(6, baselines_only=True))
    assert "shortest" in page.locator("svg").text_content()
    assert "cannot be drawn" not in page.locator("main").text_content()


def test_500_tasks_are_drawn_only_on_demand(show):
    record = every_kind()["selection"]
    page = show(record | {"id": f"task-{number}"} for number in range(500))
    assert page.locator("main *").count() < 3000
    page.fill("input", "task-499")
    open_task(page, "task-499")
    page.reload()
    assert page.locator("article h2").text_content().strip() == "task-499"
    page.fill("input", "task-49")
    assert page.locator("[aria-current] b").all_text_contents() == ["task-499"]


def test_a_damaged_record_spoils_only_its_own_view(show):
    records = every_kind()
    page = show([records["score"] | {"by_criterion": None}, records["comparison"]])
    assert "cannot be drawn" in page.locator("article").text_content()
    open_task(page, "comparison")
    assert page.locator(".candidate").count() == 2


def test_a_page_too_large_to_open_is_refused(monkeypatch):
    monkeypatch.setattr("finegrade.report.page.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="--csv"):
        render(every_kind().values())


async def test_async_tests_still_run_after_the_browser():
    assert (await finegrade.Verifier(model=ScriptedVerifier(float)).ascore("Task", "1")).value > 0.9
