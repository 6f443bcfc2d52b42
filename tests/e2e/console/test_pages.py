import csv
import io

import pytest

from tests.e2e.console.conftest import MARKUP
from tests.e2e.console.reading import positions, text
from tests.e2e.study import Study, customers, unique
from tests.stack import eventually
from troth_ledger.canonical import fingerprint_bytes
from troth_reports.verdict.sentences import headline
from troth_runtime.blobs import blob_key


def test_what_users_wrote_stays_text_on_every_page(reader, story):
    for path in [*story.pages, f"/console/ledger?q={MARKUP}&actor={MARKUP}&type={MARKUP}"]:
        response = reader.get(path)
        assert "&lt;script&gt;" in response.text, path
        assert "<script>" not in response.text, path
        assert "<img src=x" not in response.text, path
        assert "None" not in text(response).split(), path


def test_only_a_confirmatory_pass_is_shown_as_one(reader, client, story):
    second, first = client.verdicts(protocol_id=story.protocol)

    def listed(**filters):
        return reader.get("/console/verdicts", params={"protocol": story.protocol, **filters})

    assert positions(listed(overall="", standing="")) == [second.position, first.position]
    assert positions(listed(overall="pass", standing="confirmatory")) == [first.position]
    assert "Nothing matches" in text(listed(overall="fail"))
    assert '"badge pass">Pass<' in listed(standing="confirmatory").text
    assert '"badge open">Pass, exploratory<' in listed(standing="exploratory").text


def test_a_report_is_shown_whole_and_downloads_as_stored(reader, story):
    path = f"/console/reports/{story.first.report_id}"
    shown = text(reader.get(path))
    assert all(words in shown for words in (headline(story.first.report), "ROC", "recompute"))
    stored = reader.get(f"{path}/report.json").content
    assert fingerprint_bytes(stored) == story.first.report_fingerprint
    [row] = csv.DictReader(io.StringIO(reader.get(f"{path}/report.csv").text))
    assert row["candidate"] == "'" + story.models[0].name
    assert row["candidate"].startswith("'=1+1")


def test_an_altered_report_is_not_shown(reader, stack, story):
    blob = stack.blobs / blob_key(story.second.report_fingerprint)
    honest, path = blob.read_bytes(), f"/console/reports/{story.second.report_id}"
    try:
        blob.write_bytes(honest.replace(b'"confirmatory":false', b'"confirmatory":true'))
        for ending in ("", "/report.csv", "/report.json"):
            assert "blob_altered" in text(reader.get(path + ending), 500)
    finally:
        blob.write_bytes(honest)


def test_a_protocols_timeline_tells_its_story_in_order(reader, story):
    shown = text(reader.get(f"/console/protocols/{story.protocol}")).partition("Timeline")[2]
    steps = ["Declared the protocol", "Registered the dataset", "Sealed", "Looked at", "Verdict on"]
    places = [shown.index(step) for step in steps]
    assert places == sorted(places)


def test_a_holdouts_history_keeps_the_looks_from_before_it_was_named(reader, client):
    study, rows, holdout = Study(client).declare(), customers(), unique("holdout")
    dataset = study.add(rows)
    client.record_look(dataset.dataset_id, note="the early look")
    study.add(rows, holdout_id=holdout)
    sibling = study.add(customers(seed=1), holdout_id=holdout)
    client.record_look(holdout, note="the late look")
    expected = [access.position for access in client.holdout_accesses(holdout)]
    assert len(expected) == 2
    for one in (dataset, sibling):
        assert positions(reader.get(f"/console/holdouts/{one.dataset_id}")) == expected

    client.withdraw(study.protocol, reason="Superseded.")
    assert "Withdrawn" in text(reader.get("/console/protocols", params={"q": study.name.upper()}))
    assert "Superseded." in text(reader.get(f"/console/protocols/{study.protocol.protocol_id}"))


def test_a_bypass_is_listed_with_what_became_of_it(reader, http, story):
    def listed():
        return text(reader.get("/console/bypasses", params={"q": story.result["suite"]}))

    assert f"in the name of {MARKUP}, reported by admin Applied" in listed()
    later = {"bypass_status": "lapsed", "metrics": [story.metric]}
    http.post("/v1/baselines/results", json=story.result | later).raise_for_status()
    assert "Lapsed" in listed()


def test_the_ledger_is_searched_by_id_position_words_and_day(reader, client, story):
    declared = story.study.protocol

    def found(**filters):
        return reader.get("/console/ledger", params=filters, follow_redirects=True)

    naming = [event.position for event in client.audit_events(mentions=story.protocol)]
    assert positions(found(q=f" {story.protocol} ")) == naming[::-1]
    for words in (f"#{declared.position}", declared.audit_id):
        assert declared.entry_hash in text(found(q=words))
    day = declared.created_at.date()
    filters = {"q": story.study.name, "type": "protocol.declared", "actor": "admin"}
    assert positions(found(**filters, since=day, until=day)) == [declared.position]
    assert positions(found(**filters, until="2001-01-01")) == []
    assert positions(found(**filters | {"actor": "reader"})) == []
    eventually(lambda: text(found(q=story.protocol)).count("Proved") > len(naming))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/console/nowhere", 404, "no such page"),
        (f"/console/reports/rpt_{0:032}", 404, "has no evaluation"),
        (f"/console/verdicts?protocol=prt_{0:032}", 404, "has no protocol"),
        ("/console/ledger/999999999", 404, "has no event"),
        ("/console/static/nothing.js", 404, "no such page"),
        ("/console/verdicts?overall=failed", 422, "overall is “failed”"),
        ("/console/verdicts?before=99999999999999999999", 422, "before"),
        ("/console/ledger?since=yesterday", 422, "since"),
        ("/console/ledger?q=%00", 422, "NUL"),
        ("/console/ledger?since=0001-01-01&until=9999-12-31&q=%ff%25_%5C", 200, "Ledger"),
    ],
)
def test_an_odd_address_gets_a_page_that_says_why(reader, path, status, words):
    response = reader.get(path)
    assert words in text(response, status)
    assert response.headers["content-type"].startswith("text/html")
