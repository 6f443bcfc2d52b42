import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.e2e.console.reading import visitor
from tests.e2e.study import Study, customers, unique
from troth_stack.servers import running_servers

expect.set_options(timeout=30_000)

MARKUP = "\"'></title><script>document.title='ran'</script><img src=x>{{7*7}}"


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser, stack):
    """No test's page may ask another origin for anything, break its policy, or throw."""
    with browser.new_context(base_url=stack.url) as context:
        page, asked, complaints = context.new_page(), [], []
        context.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        yield page
    # The browser draws the icon of a date field from a data: URL of its own.
    assert all(url.startswith((f"{stack.url}/", "data:")) for url in asked)
    assert [words for words in complaints if "responded with a status of" not in words] == []


@pytest.fixture
def signed_in(page, client):
    page.goto(client.console_link())
    return page


def as_the_owner(stack, statement, *arguments):
    with psycopg.connect(running_servers(stack.folder).admin_url) as connection:
        done = connection.execute(statement, arguments or None)
        return done.fetchone()[0] if done.description else None


@pytest.fixture(scope="package")
def reader(stack):
    with visitor(stack.url, stack.tokens["reader"]) as http:
        yield http


@pytest.fixture(scope="package")
def story(client, stack):
    """A confirmatory pass, an exploratory one and a bypass, with markup wherever a user writes."""
    study, rows = Study(client, name=unique(MARKUP)).declare(), customers()
    holdout = unique(f"{MARKUP}/..")
    study.add(rows, holdout_id=holdout)
    models = [study.seal(rows, name=unique(stem)) for stem in ("=1+1", MARKUP + "W" * 100)]
    first, second = (client.evaluate(model, study.protocol, anyway=True) for model in models)
    client.record_look(holdout, note=MARKUP)

    baseline = "sha256:" + "0" * 64
    metric = {"metric": "m", "result": "warn", "objective": "maximize", "tolerance": 0}
    result = {
        "suite": unique(MARKUP),
        "dataset_version": "1",
        "baseline_digest": baseline,
        "occurred_at": datetime.now(UTC).isoformat(),
        "overall": "warn",
        "metrics": [metric | {"bypassed": True}],
        "bypass": {"metrics": ["m"], "by": MARKUP, "reason": MARKUP, "baseline": baseline},
        "bypass_status": "applied",
    }
    stack.http().post("/v1/baselines/results", json=result).raise_for_status()

    protocol = study.protocol.protocol_id
    pages = [
        f"/console/verdicts?protocol={protocol}",
        f"/console/reports/{second.report_id}",
        "/console/models",
        f"/console/models/{models[1].model_id}",
        "/console/protocols",
        f"/console/protocols/{protocol}",
        "/console/holdouts",
        f"/console/holdouts/{study.dataset.dataset_id}",
        "/console/looks",
        "/console/bypasses",
        f"/console/ledger?q={protocol}",
        f"/console/ledger/{study.protocol.position}",
    ]
    return SimpleNamespace(**locals())
