"""The database's owner edits rows and indexes. No page, answer or export may hide it."""

import asyncio
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

import troth
from tests.e2e.console.reading import text
from tests.formats.samples import sample_data
from tests.integration.audit.ledger import draft, soon
from tests.integration.audit.test_console import PROTOCOL, declared, verdict, visiting
from troth.auditing.backups import EXPORT, create_backup
from troth_audit import scanning
from troth_ledger.checkpoints import unverified_checkpoint

FAILED = f"rpt_{3:032x}"
"""At position 3, between two passes."""
EDITS = {
    "body = (SELECT body FROM audit.ledger WHERE position = 2)": "holds the bytes of entry 2",
    r"body = '\xff00'": "holds no ledger entry",
    "body = body || ' '": "do not have its hash",
    "actor = 'someone else'": "differs from its entry in actor",
    "type = 'troth.label.declared.v1'": "differs from its entry in type",
    "subject = 'x', time = time - interval '1 day'": "in time and subject",
    "id = 'x', aggregate = 'x', aggregate_version = 9": "in aggregate_version and id and aggregate",
}


def sample(kind):
    return draft(kind, f"rpt_{9:032x}", sample_data(kind))


@pytest.fixture
async def replica(bench):
    replica = await bench.replica(scan_share=1)
    await bench.sql("DROP TABLE IF EXISTS public.kept")
    for service, drafts in (
        ("protocol-registry", [declared()]),
        ("verdict", [verdict(2, "pass"), verdict(3), verdict(4, "pass")]),
        ("evaluation", [sample("evaluation.requested")]),
        ("protocol-registry", [sample("holdout.accessed")]),
        ("verdict", [sample("baseline.recorded")]),
    ):
        await (await bench.client(service)).append(drafts, {})
    await replica.audit.signer.keep()
    await bench.sql("CREATE TABLE public.kept AS SELECT * FROM audit.ledger")
    return replica


async def repair(bench):
    await bench.sql("DELETE FROM audit.ledger WHERE position = 3")
    await bench.sql("INSERT INTO audit.ledger SELECT * FROM public.kept WHERE position = 3")


async def scanned(replica):
    await replica.audit.scanner.scan()
    damage = await replica.audit.scanner.damage()
    assert REGISTRY.get_sample_value("troth_ledger_damaged", {"service": "audit"}) == bool(damage)
    return damage


async def exported(replica, folder):
    (folder / "ledger").write_bytes((await replica.get("export")).content)
    (folder / "ledger.checkpoint").write_bytes((await replica.get("checkpoint")).content)
    return troth.verify(folder / "ledger", key=(await replica.get("key")).text.strip())


async def test_a_row_that_disagrees_with_its_bytes_shows_everywhere(bench, replica, tmp_path):
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        for edit, said in EDITS.items():
            # A verdict's indexes parse its body, so only another type of row can hold garbage.
            other_type = ", type = 'troth.label.declared.v1'" if "xff" in edit else ""
            await bench.sql(f"UPDATE audit.ledger SET {edit}{other_type} WHERE position = 3")
            for path in ("events", "events/3", f"timeline/{PROTOCOL}"):
                answer = (await replica.get(path)).json()
                assert (answer["reason"], said in answer["detail"]) == ("entry_altered", True), edit
            for path in ("ledger", "ledger/3"):
                page = text(await http.get(f"/console/{path}"))
                assert "The proof fails for entry 3" in page
                assert said in page
            result = await exported(replica, tmp_path)
            assert (result.ok, result.first_bad_position) == (False, 3), edit
            assert said in (await scanned(replica)).detail

            await repair(bench)
            assert "damaged" not in text(await http.get("/console/ledger"))
        assert (await exported(replica, tmp_path)).ok


async def test_a_fail_that_is_overwritten_by_a_pass_is_not_shown_as_one(bench, replica):
    await bench.sql(f"UPDATE audit.ledger SET {next(iter(EDITS))} WHERE position = 3")
    async with visiting(replica, bench.servers.tokens["reader"]) as http:
        listed = await http.get("/console/verdicts")
        assert "Do not rely on this page" in text(listed)
        assert (
            text(listed).count("Pass")
            == text(await http.get("/console/verdicts?before=3")).count("Pass") + 1
        )
        assert "entry_altered" in text(await http.get(f"/console/reports/{FAILED}"), 500)
    for path in (f"receipts/{FAILED}", "state"):
        assert (await replica.get(path)).json()["reason"] == "entry_altered"


async def test_the_scan_catches_a_row_that_drops_out_of_a_list(bench, replica, monkeypatch):
    monkeypatch.setattr(scanning, "_ROWS", 2)
    monkeypatch.setattr(scanning, "_MENTIONS", 3)
    assert await scanned(replica) is None
    rehashed = r"tower = sha256('\x00'::bytea || body || ' '), body = body || ' '"
    for statement, said in {
        "UPDATE audit.ledger SET project = 'elsewhere'": "differs from its entry in project",
        "DELETE FROM audit.ledger": "Row 3 is missing",
        f"UPDATE audit.ledger SET {rehashed}": "Entry 4 does not follow",
        "UPDATE audit.ledger SET tower = tower || tower": "hashes at row 3",
    }.items():
        await bench.sql(f"{statement} WHERE position = 3")
        damage = await scanned(replica)
        assert (damage.position, said in damage.detail) == (3, True)
        assert (await replica.get("events", after=4)).json()["damage"] == damage.document()
        await repair(bench)

    await bench.sql("UPDATE audit.names SET position = -position")
    assert "Entry 1 is missing from the index by name" in (await scanned(replica)).detail
    await bench.sql("UPDATE audit.names SET position = -position")

    await bench.sql("UPDATE audit.mentions SET id = 'x' WHERE position = 3 AND id = $1", PROTOCOL)
    assert "missing from the index by the ids" in (await scanned(replica)).detail
    await bench.sql("INSERT INTO audit.mentions VALUES (3, $1)", PROTOCOL)
    assert "an id that it does not name" in (await scanned(replica)).detail
    await bench.sql("DELETE FROM audit.mentions WHERE id = 'x'")
    assert "damage" not in (await replica.get("attempts")).json()


async def test_the_scan_probes_every_index(bench, replica):
    """An index that is not ready takes no new rows, which is how a corrupt one looks."""
    indexes = await bench.sql(
        """SELECT indexrelid::regclass::text FROM pg_index
           WHERE indrelid = 'audit.ledger'::regclass AND NOT indisprimary"""
    )
    ready = (
        "UPDATE pg_index SET indisready = $2, indisvalid = $2 WHERE indexrelid = $1::text::regclass"
    )
    found = set()
    for (index,) in indexes:
        await bench.sql(ready, index, False)
        try:
            await bench.sql(
                """WITH old AS (DELETE FROM audit.ledger WHERE position > 1 RETURNING *)
                   INSERT INTO audit.ledger SELECT * FROM old"""
            )
        finally:
            await bench.sql(ready, index, True)
        damage = await scanned(replica)
        await bench.sql(f"REINDEX INDEX {index}")
        assert damage, index
        found.add(damage.detail.partition("index by ")[2])
    assert len(found) == len(indexes)
    assert await scanned(replica) is None


async def test_the_scan_runs_by_itself_and_a_backup_is_the_remedy(bench, replica, tmp_path, caplog):
    await bench.sql("UPDATE audit.ledger SET actor = 'someone else' WHERE position = 3")
    restarted = await bench.replica()
    await soon(restarted.audit.scanner.damage)

    lines, note, keys = [
        (await restarted.get(it)).content for it in ("export", "checkpoint", "keys")
    ]

    def export_ledger(path):
        path.write_bytes(lines)
        path.with_name(f"{path.name}.checkpoint").write_bytes(note)
        return unverified_checkpoint(note.decode())

    client = SimpleNamespace(export_ledger=export_ledger, ledger_keys=keys.decode().split)
    assert await asyncio.to_thread(create_backup, client, tmp_path) == 7
    assert "The database that this came from is damaged" in caplog.text
    assert troth.verify(tmp_path / EXPORT, key=tmp_path / "keys.txt").ok

    await bench.roll_back_to(0)
    restored = await restarted.request(
        "POST", "restore", content=lines, params={"checkpoint": note.decode()}
    )
    assert restored.json()["imported"] == 7
    assert await scanned(restarted) is None
