"""What the console says of a holdout is what the next evaluation does."""

import polars as pl
from playwright.sync_api import expect

import troth
from tests.e2e.study import Study, customers, unique


def shown(page, dataset):
    """Its state in the list, which its page must repeat."""
    page.goto(f"/console/holdouts?q={dataset.name}")
    [state] = page.locator("tbody .badge").all_inner_texts()
    page.get_by_role("link", name=dataset.name).click()
    expect(page.locator("#state b").first).to_have_text(f"{state}.")
    return state


def test_rows_that_another_dataset_spent_are_shown_as_spent(signed_in, client):
    page, study, rows = signed_in, Study(client).declare(), customers()
    first = study.add(rows)
    assert shown(page, first) == "Fresh"
    assert study.evaluate(study.seal(rows)).confirmatory
    assert shown(page, first) == "Spent"

    assert shown(page, study.add(rows[:320])) == "Spent"
    expect(page.locator("#spending tbody")).to_contain_text("admin")
    expect(page.locator("#spending").get_by_role("link", name=first.name)).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("No look is recorded")

    few = pl.concat([rows[:40], customers(900, seed=1)])
    assert shown(page, study.add(few)) == "Fresh"
    expect(page.locator("#state")).to_contain_text("40 of its test targets")
    verdict = study.evaluate(study.seal(few))
    assert (verdict.confirmatory, verdict.seen_targets_left_out) == (True, 40)


def test_declared_looks_that_are_left_are_told_apart(signed_in, client):
    study, rows = Study(client, looks=2).declare(), customers()
    study.add(rows)
    first, second = study.seal(rows), study.seal(rows, "noise")
    study.evaluate(first)
    assert shown(signed_in, study.dataset) == "Spent for new scores"
    expect(signed_in.locator("#state")).to_contain_text(study.name)
    assert study.evaluate(second).confirmatory
    assert shown(signed_in, study.dataset) == "Spent"


def test_a_look_in_another_project_spends_and_is_not_named(signed_in, client, stack):
    project, rows = unique("elsewhere"), customers()
    stack.add_project(project)
    with troth.Client(stack.url, stack.token, project=project) as other:
        theirs = Study(other, name=project).declare().add(rows)
        other.record_look(theirs.dataset_id, note=project)
    assert shown(signed_in, Study(client).declare().add(rows)) == "Spent"
    for secret in (project, theirs.name, theirs.dataset_id):
        assert secret not in signed_in.content()
    expect(signed_in.locator("#spending")).to_have_count(0)
