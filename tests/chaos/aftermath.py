"""What must hold once the faults have stopped."""

import asyncio
from collections import Counter, defaultdict

import asyncpg

import troth
from tests.stack import eventually
from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.ledger import parse_entry
from troth_contracts.projects import PROJECT_HEADER
from troth_contracts.topology import SERVICES, schema_name
from troth_runtime.service import find_service

RESULTS = {
    "evaluation": ("verdict.issued", "evaluation.failed"),
    "backtest": ("backtest.completed", "backtest.failed"),
}
RECURRING = ("requested", "started", "failed", "progressed")


def kind(entry):
    return entry.type.removeprefix("troth.").removesuffix(".v1")


def settled_ledger(fleet, folder, projects=(DEFAULT_PROJECT,)):
    """Every entry, once no job is running and the users' own verifier has accepted the export."""
    http = fleet.http()

    def idle():
        pages = (
            http.get(f"/v1/{path}?status=running", headers={PROJECT_HEADER: project})
            for path in ("studies", *(f"{noun}s" for noun in RESULTS))
            for project in projects
        )
        return all(page.is_success and not page.json()["items"] for page in pages)

    eventually(idle, 180)
    (folder / "checkpoint").write_text(http.get("/v1/audit/checkpoint").raise_for_status().text)
    (folder / "export").write_bytes(http.get("/v1/audit/export").raise_for_status().content)
    key = http.get("/v1/audit/key").text.strip()
    verified = troth.verify(folder / "export", key=key, checkpoints=[folder / "checkpoint"])
    assert verified.ok, verified
    return [parse_entry(line) for line in (folder / "export").read_bytes().splitlines()]


def every_acknowledged_write_is_there_once(entries, acknowledged):
    for record in acknowledged:
        entry = entries[record.position - 1]
        assert entry.id == record.audit_id, record
        assert entry.data.get("project", DEFAULT_PROJECT) == record.project, record
    made = Counter(
        (kind(e), e.subject, e.data.get("batch_id"), e.data.get("look"))
        for e in entries
        if not kind(e).endswith(RECURRING)
    )
    assert [key for key, times in made.items() if times > 1] == []
    times = [entry.time for entry in entries]
    assert times == sorted(set(times))


def every_job_has_one_result(entries):
    for noun, results in RESULTS.items():
        launches = Counter(e.subject for e in entries if kind(e) == f"{noun}.requested")
        assert launches
        assert launches == Counter(e.subject for e in entries if kind(e) in results)
    reasons = {e.data["reason"] for e in entries if kind(e).endswith(".failed")}
    assert "job_failed:internal_error" not in reasons
    verdicts = [e.data for e in entries if kind(e) == "verdict.issued"]
    assert max(Counter(v["dataset_id"] for v in verdicts if v["confirmatory"]).values()) == 1


def exactly_the_acknowledged_cancellations_are_there(entries, acknowledged):
    """An answer gives the time of the entry that ended the job."""
    told = {r.completed_at for r in acknowledged if getattr(r, "reason", None) == "cancelled"}
    cancelled = [e for e in entries if e.data.get("reason") == "cancelled"]
    assert told <= {entry.time for entry in cancelled}
    asked = {r.report_id for r in acknowledged if getattr(r, "reason", None) == "cancelled"}
    assert {entry.subject for entry in cancelled} == asked


def ask_again_for_failed_evaluations(fleet, entries):
    """As their users would, after a cancellation or after a fault in every attempt."""
    judged = {e.subject for e in entries if kind(e) == "verdict.issued"}
    asked = {e.subject: e.data for e in entries if kind(e) == "evaluation.requested"}
    for data in (asked[subject] for subject in asked.keys() - judged):
        project = data.get("project", DEFAULT_PROJECT)
        with troth.Client(fleet.url, fleet.token, project=project, patience=90) as client:
            client.evaluate(data["model_id"], data["protocol_id"], anyway=True, wait=False)


def every_evaluation_has_one_verdict(entries):
    asked = {e.subject for e in entries if kind(e) == "evaluation.requested"}
    assert Counter(e.subject for e in entries if kind(e) == "verdict.issued") == Counter(asked)


def each_look_is_taken_once_and_each_study_has_one_verdict(entries):
    studies = [e.data for e in entries if kind(e) == "study.started"]
    assert studies
    for study in studies:
        said = defaultdict(list)
        for entry in (e for e in entries if e.data.get("study_id") == study["study_id"]):
            said[kind(entry)].append(entry.data)
        for batches in ("study.predictions_sealed", "study.outcomes_supplied"):
            assert sum(batch["rows"] for batch in said[batches]) == study["look_units"][-1]
        *earlier, last = taken = said["look.taken"]
        numbers = list(range(1, len(taken) + 1))
        assert [it["look"] for it in taken] == numbers
        assert [it["look"] for it in said["study.look_opened"]] == numbers
        assert all(it["decision"] == "continue" for it in earlier)
        [verdict] = said["verdict.issued"]
        assert (verdict["report_id"], verdict["overall"]) == (last["report_id"], last["decision"])
        assert verdict["confirmatory"]


def the_subscriber_missed_nothing(entries, heard):
    issued = [entry.raw for entry in entries if kind(entry) == "verdict.issued"]
    eventually(lambda: len(heard) >= len(issued), 60)
    assert [event.raw for event in heard] == issued


async def _rebuilt_equals_live(fleet, head, name):
    connection = await asyncpg.connect(fleet.servers.database_url(name))

    async def dump():
        tables = ("cursor", "versions", "records", "record_keys")
        queries = (
            f"SELECT t::text FROM {schema_name(name)}.{table} t ORDER BY 1" for table in tables
        )
        return [await connection.fetch(query) for query in queries]

    try:
        async with asyncio.timeout(30):
            while await connection.fetchval("SELECT position FROM cursor") < head:
                await asyncio.sleep(0.1)
        live = await dump()
        assert await find_service(name).rebuild(fleet.servers.settings(name)) == head
        assert await dump() == live, name
    finally:
        await connection.close()


def rebuilt_projections_equal_the_live_ones(fleet, entries):
    for name in set(SERVICES) - {"audit"}:
        asyncio.run(_rebuilt_equals_live(fleet, len(entries), name))
