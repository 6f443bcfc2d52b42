"""A ledger that holds two versions of an event, and one from a newer release."""

import re
from typing import ClassVar

import pytest

from tests.e2e.console.reading import next_page, positions, text
from tests.formats.samples import sample_data
from tests.integration.audit.ledger import draft
from tests.integration.audit.test_console import PROTOCOL, declared, visiting
from tests.integration.audit.test_querying import JOB, OTHER_JOB, every
from troth_contracts.base import Text
from troth_contracts.events import Event, event_classes
from troth_contracts.holdouts import HoldoutAccessed

DATASET = f"dst_{1:032x}"


class WithdrawnV2(Event):
    kind = "protocol.withdrawn"
    about = "protocol_id"
    event_version = 2
    upcasters: ClassVar = {1: lambda data: {**data, "reason": f"At first: {data['reason']}"}}

    protocol_id: str
    reason: Text


def in_version(version, kind, subject, data):
    return draft(kind, subject, data, type=f"troth.{kind}.v{version}")


@pytest.fixture
def raised(monkeypatch):
    """Looks get one version more, and the result is its number."""
    latest = HoldoutAccessed.event_version + 1

    class NextAccessed(HoldoutAccessed):
        event_version = latest
        upcasters: ClassVar = {**HoldoutAccessed.upcasters, latest - 1: dict}

    monkeypatch.setitem(event_classes(), NextAccessed.kind, NextAccessed)
    monkeypatch.setitem(event_classes(), WithdrawnV2.kind, WithdrawnV2)
    return latest


def look(version, number):
    data = sample_data("holdout.accessed", holdout_id=DATASET, dataset_id=DATASET)
    return in_version(version, "holdout.accessed", f"acc_{number:032x}", data)


async def test_every_query_finds_every_version(bench, replica, client, raised):
    versions = [1, raised, raised, 1, 99] * 25
    await client.append([look(version, n) for n, version in enumerate(versions)])
    await client.append([draft("dataset.built", DATASET, sample_data("dataset.built"))])
    everything = list(range(1, len(versions) + 1))

    events = await every(replica, "events", type="holdout.accessed")
    assert [event["position"] for event in events] == everything
    first = await every(replica, "events", type="troth.holdout.accessed.v1")
    assert [event["position"] for event in first] == [n for n in everything if n % 5 in (1, 4)]
    rows = await bench.sql("SELECT position, holdout_id FROM accesses ORDER BY 1", holder="reader")
    assert [tuple(row) for row in rows] == [(position, DATASET) for position in everything]

    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for start in ("looks", f"holdouts/{DATASET}", "ledger?type=holdout.accessed"):
            path, found = f"/console/{start}", []
            while path:
                page = await http.get(path)
                path, found = next_page(page), found + positions(page)
                assert "This page is incomplete" in text(page)
                assert "newer release" in text(page)
            assert found == everything[::-1], start


async def test_a_launch_of_any_version_is_an_attempt(bench, replica):
    await (await bench.client("evaluation")).append(
        [
            in_version(1, "evaluation.requested", JOB, {}),
            in_version(2, "evaluation.started", JOB, {}),
            in_version(2, "evaluation.failed", JOB, {"reason": "timeout"}),
            in_version(12, "evaluation.requested", OTHER_JOB, {}),
        ]
    )
    attempts = [(a["job_id"], a["tries"], a["status"]) for a in await every(replica, "attempts")]
    assert attempts == [(JOB, 1, "failed"), (OTHER_JOB, 0, "running")]


async def test_the_console_shows_an_old_event_upcast(bench, replica, client, raised):
    withdrawn = {"protocol_id": PROTOCOL, "reason": "a typo", "added_later": 1}
    await client.append([declared(), in_version(1, "protocol.withdrawn", PROTOCOL, withdrawn)])
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        assert "At first: a typo" in text(await http.get(f"/console/protocols/{PROTOCOL}"))
        assert "added_later" in text(await http.get("/console/ledger/2"))


@pytest.mark.parametrize(
    ("version", "status", "reason"), [(99, 503, "newer_event"), (1, 500, "invalid_event")]
)
async def test_an_unreadable_entry_takes_down_only_its_own_page(
    bench, replica, client, version, status, reason
):
    await client.append([in_version(version, "protocol.declared", PROTOCOL, {"name": 1})])
    green = {"overall": "pass", "confirmatory": True}
    await (await bench.client("verdict")).append([in_version(1, "verdict.issued", JOB, green)])
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        assert reason in text(await http.get(f"/console/protocols/{PROTOCOL}"), status)
        for path in ("protocols", "verdicts", "ledger", "ledger/1"):
            page = await http.get(f"/console/{path}")
            assert "This page is incomplete" in text(page)
            assert "badge pass" not in page.text


@pytest.mark.parametrize(
    ("view", "kinds"),
    [
        ("verdicts", ["verdict.issued"]),
        ("accesses", ["holdout.accessed"]),
        (
            "attempts",
            ["evaluation.requested", "evaluation.failed", "verdict.issued", "study.stopped"],
        ),
    ],
)
async def test_the_fields_that_a_view_reads_are_those_of_the_latest_version(bench, view, kinds):
    """SQL cannot upcast. A version that moves one of these needs a revision that reads both."""
    [(definition,)] = await bench.sql("SELECT pg_get_viewdef($1::text::regclass)", f"audit.{view}")
    read = set(re.findall(r"data ->>? '(\w+)'", definition))
    assert read
    assert read <= {field for kind in kinds for field in event_classes()[kind].model_fields}
