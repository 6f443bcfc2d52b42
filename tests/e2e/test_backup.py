import asyncio
import shutil

import asyncpg
import pytest

import troth
from tests.e2e import live
from tests.e2e.study import Study, customers, refused
from tests.stack import eventually, running_stack
from tests.timestamp_authority import Authority, needs_openssl
from troth.auditing.backups import EXPORT, create_backup
from troth_contracts.topology import STREAM
from troth_runtime import bus
from troth_stack.rebuilding import rebuild
from troth_stack.servers import running_servers

pytestmark = needs_openssl


@pytest.fixture(scope="module")
def lost(tmp_path_factory):
    """A machine that is gone, with one backup from before its only verdict and one from after."""
    folder, rows = tmp_path_factory.mktemp("lost"), customers()
    with (
        Authority(folder / "authority").serving() as authority,
        running_stack(folder / "data", {"TROTH_TIMESTAMP_URL": authority.url}) as stack,
        troth.Client(stack.url, stack.token) as client,
    ):
        study = Study(client).declare()
        client.receipt(study.name, folder / "terms.json")
        study.add(rows)
        study.model = study.seal(rows)
        shadow, shadowed = live.start(client, looks=1), live.population()
        client.add_predictions(shadow, live.predictions(shadowed), entity="customer")
        client.receipt(shadow.name, folder / "running.json")
        client.add_outcomes(shadow, live.outcomes(shadowed))
        client.receipt(client.study(shadow, wait=True), folder / "decided.json")
        create_backup(client, folder / "older")
        study.first = client.evaluate(study.model, study.protocol)
        assert study.first.confirmatory
        client.receipt(study.first, folder / "verdict.json")
        create_backup(client, folder / "newer")
        study.checkpoint = client.checkpoint()
    return folder, study


@pytest.fixture
def spare(lost, tmp_path):
    for name in ("secrets", "blobs"):
        shutil.copytree(lost[0] / "data" / name, tmp_path / name)
    with (
        running_stack(tmp_path) as stack,
        troth.Client(stack.url, stack.token, patience=0) as client,
    ):
        assert client.restore_ledger(lost[0] / "older" / EXPORT).behind
        yield stack, client


def second_look(stack, study):
    with troth.Client(stack.url, stack.token, patience=60) as client:
        return client.evaluate(study.model, study.protocol, seed=1, anyway=True).report.verdict


def test_a_studys_predictions_keep_the_time_that_they_had_before_any_outcome(lost):
    folder = lost[0]
    trusted = {"key": folder / "newer/keys.txt", "timestamp_root": folder / "authority/root.pem"}
    running, decided = (
        troth.verify(folder / f"{it}.json", **trusted) for it in ("running", "decided")
    )
    assert (running.ok, running.kind, decided.ok, decided.kind) == (
        True,
        "study_receipt",
        True,
        "receipt",
    )
    assert f"The predictions existed by {running.existed_by[-1].time}." in running.steps[-1].detail
    assert decided.steps[-1].detail == running.steps[-1].detail


def test_an_older_backup_takes_no_writes_until_the_newer_is_restored(lost, spare):
    (folder, study), (stack, client) = lost, spare
    with refused("ledger_behind"):
        client.evaluate(study.model, study.protocol, seed=1, anyway=True)
    assert client.restore_ledger(folder / "newer" / EXPORT).behind is None
    assert client.checkpoint() == study.checkpoint
    trusted = {"key": client.ledger_keys(), "timestamp_root": folder / "authority/root.pem"}
    before = troth.verify(folder / "verdict.json", **trusted)
    after = troth.verify(client.receipt(study.first, stack.folder / "verdict.json"), **trusted)
    assert "The scores existed by" in after.steps[-1].detail
    assert after.existed_by == before.existed_by
    assert troth.verify(folder / "terms.json", **trusted).existed_by[-1] in after.existed_by
    whole = troth.verify(folder / "newer" / EXPORT, **trusted)
    assert (whole.ok, whole.existed_by[-1].time) == (True, after.existed_by[-1].time)
    assert second_look(stack, study).not_confirmatory_because == ("reused_holdout",)
    assert client.evaluation(study.first.report_id) == study.first


def test_a_look_that_is_lost_for_good_does_not_make_its_holdout_fresh(lost, spare):
    (folder, study), (stack, client) = lost, spare
    assert client.start_new_origin("No newer backup exists.").behind is None
    assert second_look(stack, study).not_confirmatory_because == ("reused_holdout",)
    assert Study(client).declare().judge(customers()).confirmatory
    with refused("backup_unproved"):
        create_backup(client, folder / "newer")


async def cut_ledger(stack, position):
    """In the database and the stream, so that only the checkpoint remembers more."""
    servers = running_servers(stack.folder)
    connection = await asyncpg.connect(servers.admin_url)
    for table in ("mentions", "names", "ledger"):
        await connection.execute(f"DELETE FROM audit.{table} WHERE position > $1", position)
    await connection.close()
    async with bus.connect(servers.settings("audit"), "audit") as nats:
        await nats.jetstream().delete_stream(STREAM)


def test_a_registry_that_stays_up_through_a_lost_tail_judges_new_datasets(lost, spare):
    stack, client = spare
    client.restore_ledger(lost[0] / "newer" / EXPORT)
    with troth.Client(stack.url, stack.token, patience=60) as patient:
        study, kept, gone = Study(patient).declare(), customers(), customers()
        last = study.add(kept).position
        assert study.judge(gone).confirmatory
        asyncio.run(cut_ledger(stack, last))
        eventually(lambda: not stack.http().get("/v1/audit/checkpoint").is_success)
        client.start_new_origin("The tail is gone.")
        for service in ("protocol-registry", "evaluation", "backtest", "verdict"):
            rebuild(service, stack.folder)

        study, rows = Study(patient).declare(), customers()
        assert study.judge(rows).confirmatory
        for again in (rows[1:], kept[1:]):
            assert "reused_holdout" in study.judge(again).not_confirmatory_because
