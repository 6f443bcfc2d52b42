"""Following work that takes time: a study, a human check and an erasure."""

import re

from playwright.sync_api import expect

import troth
from tests.e2e import live
from tests.e2e.judged_suite import JudgedSuite
from tests.e2e.study import Study, customers, unique


def test_a_study_shows_its_progress_and_no_estimate_until_its_verdict(signed_in, client):
    page, rows = signed_in, live.population(skill=0.5)
    study = live.start(client, looks=4)
    live.run(client, study, rows[:100])
    client.add_predictions(study, live.predictions(rows[100:150]))
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"/console/studies?q={study.name}")
    expect(page.locator("tbody tr")).to_contain_text("150 of 400")
    page.get_by_role("link", name=study.name).click()
    expect(page.locator("#state")).to_contain_text(
        "Look 2 awaits 50 more rows of predictions and 50 outcomes of sealed rows. It is expected"
    )
    expect(page.locator("#looks tbody tr").first).to_contain_text("Continue")
    boundary = f"{client.study(study).looks[0].z_boundary:.4f}"
    assert re.findall(r"\d\.\d+", page.inner_text("main")) == [boundary]
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    ended = live.run(client, study, rows[100:])
    page.reload()
    page.get_by_role("link", name="Read its report").click()
    assert page.url.endswith(ended.report_id)


def test_a_human_check_awaits_its_marks(signed_in, client, tmp_path):
    page, suite = signed_in, JudgedSuite(client, count=40, units=20).seal()
    suite.draw(tmp_path / "cases.csv")
    page.goto(f"/console/models/{suite.model.model_id}")
    expect(page.locator("tbody .badge")).to_have_text("Awaiting marks")
    suite.mark(suite.cases)
    page.goto("/console/human-checks")
    expect(page.locator("tbody tr", has_text=suite.model.name)).to_contain_text("Marked")


def test_an_erasure_is_listed_without_its_keys(page, stack):
    project, rows = unique("erasing"), customers()
    stack.add_project(project)
    with troth.Client(stack.url, stack.token, project=project) as client:
        dataset, key = Study(client).declare().add(rows), rows["customer"][0]
        client.erase(key)
        page.goto(client.console_link())
    page.get_by_role("link", name="Erasures").click()
    row = page.locator("tbody tr")
    expect(row).to_contain_text(re.compile(rf"Deleted.*1 entity.*{dataset.name}", re.DOTALL))
    assert key not in page.content()
