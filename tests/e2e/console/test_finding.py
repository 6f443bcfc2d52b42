"""Finding things in a browser, and what a reader sees when that fails."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.e2e.console.conftest import as_the_owner
from tests.e2e.study import Study, customers, unique


def search(page, area, words):
    page.goto(f"/console/{area}")
    page.get_by_role("searchbox").fill(words)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return page.locator("tbody th").all_inner_texts()


def test_verdicts_are_filtered_by_protocol_and_the_filters_agree_after_back(signed_in, story):
    page = signed_in
    page.get_by_label("Protocol").select_option(story.protocol, timeout=5000)
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Result").select_option("fail")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".empty")).to_have_text("Nothing matches.")
    page.go_back()
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.get_by_label("Result")).to_have_value("")
    expect(page.get_by_label("Protocol")).to_have_value(story.protocol)


def test_a_mail_programs_parameter_changes_no_page(reader, signed_in, story):
    for path in story.pages:
        tagged = reader.get(f"{path}{'&' if '?' in path else '?'}utm_source=mail&fbclid=")
        assert tagged.status_code == 200, path
        assert "utm_source" not in tagged.text, path
    signed_in.goto("/console/verdicts?utm_source=mail")
    expect(signed_in.get_by_label("Follow new verdicts")).to_be_visible()


def test_search_takes_words_in_any_order_and_case_and_follows_names(signed_in, client):
    page, tag, rows = signed_in, unique("x"), customers()
    label = {"name": f"Kündigung {tag}", "task": "binary", "classes": ["No", "Yes"]}
    study = Study(client, name=f"Große Überprüfung {tag}", labels=[label])
    study.label = label["name"]
    dataset = study.declare().add(rows)
    study.add(rows, holdout_id=f"Frühling {tag}")
    for version in ("2", "21"):
        client.add_model(f"gbdt-{tag}", dataset, version=version)

    for words in (f"{tag} überprüfung GROSSE", f"kündigung {tag} überprüfung"):
        assert search(page, "protocols", words) == [study.name]
    assert search(page, "protocols", f"{tag} überprüfung absent") == []
    assert search(page, "holdouts", f"{tag} frühling") == [dataset.name]
    assert search(page, "models", f"gbdt-{tag}@2") == [f"gbdt-{tag} 2"]
    assert search(page, "ledger", f"gbdt-{tag}@2") == [f"Registered the model gbdt-{tag} 2"]
    search(page, "ledger", study.protocol.entry_hash)
    expect(page.locator("h1")).to_have_text(f"Entry {study.protocol.position}")


def test_a_model_has_a_page_with_its_verdicts(signed_in, story):
    page, model = signed_in, story.models[0]
    search(page, "models", model.name)
    page.get_by_role("link", name=model.name).click(timeout=5000)
    expect(page.locator("h1")).to_have_text(model.name)
    expect(page.locator("tbody .badge")).to_have_text(["Pass"])
    page.locator("tbody").get_by_role("link", name="Pass").click()
    expect(page.locator("h1")).to_contain_text("May ship")


def test_a_bypass_lapses_when_its_baseline_is_replaced(signed_in, http, story):
    result = story.result | {"suite": unique("suite")}
    http.post("/v1/baselines/results", json=result).raise_for_status()
    signed_in.goto(f"/console/bypasses?q={result['suite']}")
    expect(signed_in.locator("tbody .badge")).to_have_text("Applied")
    for action, digest, status in (
        ("promote", "sha256:" + "1" * 64, "Lapsed"),
        ("rollback", result["baseline_digest"], "Applied"),
    ):
        baseline = {name: result[name] for name in ("suite", "dataset_version")} | {
            "action": action,
            "baseline_digest": digest,
            "occurred_at": datetime.now(UTC).isoformat(),
            "metrics": {"m": {"mean": 1, "cases": 1, "highest": 1, "lowest": 1}},
        }
        http.post("/v1/baselines", json=baseline).raise_for_status()
        signed_in.reload()
        assert signed_in.locator("tbody .badge").inner_text() == status


def test_a_link_signs_in_to_the_page_that_was_asked_for(page, client, stack, story):
    page.goto(story.pages[0])
    expect(page.locator("h1")).to_have_text("Sign in")
    page.goto(client.console_link())
    assert page.url == stack.url + story.pages[0]
    page.goto(client.console_link())
    assert page.url == f"{stack.url}/console/verdicts"


def test_a_bad_id_gets_a_plain_page(signed_in):
    for path in ("reports/rpt_12", "models/gbdt", "ledger/x", "verdicts?protocol=churn"):
        signed_in.goto(f"/console/{path}")
        said = signed_in.inner_text("main")
        assert "is not an id" in said, said
        assert "[0-9" not in said


def test_one_broken_entry_takes_no_page_down(signed_in, stack, story):
    edit = """UPDATE audit.ledger SET body = %s FROM audit.ledger AS old
              WHERE ledger.position = %s AND old.position = ledger.position RETURNING old.body"""
    for broken, own in ((story.study.protocol, "protocols"), (story.models[0], "models")):
        lists = ("/console/verdicts", f"/console/{own}", "/console/ledger?q=absent")
        true = as_the_owner(stack, edit, b"\xff{", broken.position)
        try:
            for path in lists:
                assert signed_in.goto(path).status == 200, path
                expect(signed_in.get_by_role("alert").first).to_contain_text("damaged")
        finally:
            as_the_owner(stack, edit, true, broken.position)


def test_a_database_that_turns_the_service_away_gets_a_plain_page(signed_in, stack):
    role = as_the_owner(stack, "SELECT current_database() || '_audit'")
    close = "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE usename = %s"
    as_the_owner(stack, f'ALTER ROLE "{role}" NOLOGIN')
    try:
        as_the_owner(stack, close, role)
        assert signed_in.reload().status == 503
        expect(signed_in.locator("h1")).to_have_text("Not available just now")
    finally:
        as_the_owner(stack, f'ALTER ROLE "{role}" LOGIN')
    assert signed_in.reload().status == 200
