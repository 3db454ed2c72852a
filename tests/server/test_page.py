import pytest
from playwright.sync_api import expect

from finegrade.testing import ScriptedVerifier
from tests.support.upstream import Upstream

KEY = "server-key-0123456789"
TASK = "Fix <img src=x onerror=alert(1)> the bug."
REWARDS = {"idle": 0.1, "look": 0.3, "edit": 0.6, "test": 0.9}


def ask(proxy, task, turn):
    earlier = [{"role": "assistant", "content": "Working."}, {"role": "user", "content": "Go on."}]
    body = {"messages": [{"role": "user", "content": task}, *earlier * (turn - 1)]}
    proxy.http.post("/v1/chat/completions", json=body, headers={"x-api-key": KEY})


@pytest.fixture
def page(browser):
    with browser.new_context(http_credentials={"username": "", "password": KEY}) as context:
        yield context.new_page()


def test_the_page_lists_requests_live_and_opens_each_with_its_conversations_curve(service, page):
    commands = ["idle", "look", "idle", "test", "edit", "idle", "idle", "test"]
    model = ScriptedVerifier(lambda action: REWARDS[action.split()[-1]])
    proxy, faults = service(model, Upstream(commands=commands), n=2, key=KEY), []
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(proxy.url)
    expect(page.get_by_text("No requests yet")).to_be_visible()

    for task, turn in ((TASK, 1), ("Another task.", 1), (TASK, 2), (TASK, 3)):
        ask(proxy, task, turn)
    expect(page.locator("td.verified")).to_have_count(4, timeout=30_000)
    page.get_by_role("link", name=TASK).first.click()

    expect(page.locator("details.candidate").first).to_contain_text("[call bash] test")
    page.get_by_role("link", name="Progress of the conversation").click()
    points = page.locator("svg title").filter(has_text="step ")
    expect(points).to_have_text(["step 1: 0.300", "step 2: 0.600", "step 3: 0.900"])
    assert not faults


def test_a_title_starts_after_an_agents_reminders(service):
    proxy = service(upstream=Upstream(), key=KEY)
    reminder = "<system-reminder>\nThe project's rules.\n</system-reminder>"
    ask(proxy, [{"type": "text", "text": text} for text in (reminder, reminder, TASK)], 1)
    listed = proxy.http.get("/requests", headers={"x-api-key": KEY}).json()
    assert [entry["title"] for entry in listed] == [TASK]


def test_a_request_that_is_gone_or_has_no_report_gives_404(service):
    http = service().http
    http.post("/score", json={"candidate": "There is no task."})
    (entry,) = http.get("/requests").json()
    assert "failed" in http.get(f"/requests/{entry['id']}").json()["error"]["message"]
    assert http.get("/requests/0123").status_code == 404
