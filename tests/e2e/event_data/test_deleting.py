"""After an erasure no blob or table has the key, and all else goes on as it was."""

import shutil
from datetime import UTC, datetime

import polars as pl
import pytest

import troth
from tests.e2e import live
from tests.e2e.event_data.shop import FULL_BOOK, open_shop, rarely_seen
from tests.e2e.study import Study, customers, refused
from tests.searching import age, files_with, tables_with
from tests.stack import eventually
from tests.unit.timeline.detectors import everybody, fixture, protocol
from troth_runtime.blobs import blob_key
from troth_stack.rebuilding import rebuild
from troth_stack.servers import running_servers


@pytest.fixture
def team(stack, request):
    clients = []

    def join(name=""):
        project = stack.add_project(f"{request.node.name[5:40]}{name}")
        clients.append(troth.Client(stack.url, stack.token, project=project))
        return clients[-1]

    yield join
    for client in clients:
        client.close()


def traces(stack, key):
    in_tables = tables_with(key, running_servers(stack.folder).admin_url)
    return files_with(key, stack.blobs) | files_with(key, stack.folder / "logs") | in_tables


def recomputes(client, evaluation, folder):
    path = client.receipt(evaluation, folder / "receipt.zip", with_inputs=True)
    return troth.verify(path, key=client.ledger_keys()).ok


def test_a_key_stays_only_where_another_project_holds_it(stack, team, tmp_path):
    rows = customers(200).with_columns(visit="visit of " + pl.col("customer"))
    key, (ours, theirs) = rows["customer"][7], (team("-a"), team("-b"))
    kept = Study(theirs).declare()
    kept.judge(rows)
    held_by_them = traces(stack, key)

    study = Study(ours).declare()
    rows.write_csv(tmp_path / "rows.csv")
    study.add(tmp_path / "rows.csv", target="visit")
    model = study.seal(rows.drop("customer"), target="visit")
    earlier = ours.evaluate(model, study.protocol, anyway=True)
    with refused("scores_already_sealed"):  # It leaves a table that nothing names.
        ours.add_scores(rows, model, column="noise")
    shared, clean = ours.upload(rows), ours.upload(rows.slice(8))
    assert traces(stack, key) > held_by_them

    (erasure,) = ours.erase(key)
    assert erasure.status == "succeeded"
    assert traces(stack, key) == held_by_them
    assert recomputes(theirs, theirs.evaluate(kept.model, kept.protocol, anyway=True), tmp_path)
    with refused("file_erased"):
        study.add(shared)
    assert (
        stack.http()
        .get(f"/v1/files/{clean.file_id}", headers={"Troth-Project": clean.project})
        .json()["status"]
        == "stored"
    )

    plain = ours.receipt(earlier, tmp_path / "plain.json")
    assert troth.verify(plain, key=ours.ledger_keys()).ok
    again = ours.add_scores(rows, model, column="good", target="visit")
    assert again.scores_id in earlier.scores_ids
    later = ours.evaluate(model, study.protocol, anyway=True)
    assert later.report.verdict.criteria[0].units == 199
    assert later.report.evaluation_basis.erased_entities == 1
    assert recomputes(ours, later, tmp_path)

    theirs.erase(key)
    ours.erase(key)  # The scores were sent again.
    assert not traces(stack, key)


def test_a_later_table_loses_the_rows_and_a_restored_store_does_again(stack, team, tmp_path):
    client, rows = team(), customers(100)
    key, study = rows["customer"][0], Study(client).declare()
    study.add(rows)
    model = study.seal(rows)
    shutil.copytree(stack.blobs / "v1", tmp_path / "backup")
    (erasure,) = client.erase(key)
    client.upload(rows)

    shutil.rmtree(stack.blobs / "v1")
    shutil.copytree(tmp_path / "backup", stack.blobs / "v1")
    client.erase("nobody")
    assert not files_with(key, stack.blobs)
    assert (stack.blobs / blob_key(erasure.digest)).exists()
    assert study.evaluate(model).criteria[0].units == 99

    later = study.add(customers(100, keys=rows["customer"], seed=1))
    eventually(lambda: client.dataset(later).table.erased)
    assert key not in client.rows(later, "test")["entity"]


def test_spent_rows_stay_spent_under_new_keys_after_a_rebuild(stack, team):
    client, rows = team(), customers(200)
    study = Study(client).declare()
    study.judge(rows)
    client.erase(rows["customer"][:150].to_list())
    rebuild("protocol-registry", stack.folder)
    renamed = rows[:150].with_columns(customer="new " + pl.col("customer"))
    assert study.judge(renamed).not_confirmatory_because == ("reused_holdout",)


def test_events_and_all_that_was_made_from_them_lose_the_key(stack, team):
    client = team()
    shop = open_shop(client, "deleting", end=20)
    bundle = shop.bundle("1")
    shop.backtest(bundle=bundle, scoring=rarely_seen, **FULL_BOOK)
    client.evaluate(bundle.model_id, shop.protocol, anyway=True)
    client.declare(protocol())
    planted = client.injection_test(
        fixture() | {"background": None},
        "takeovers",
        bundle=bundle,
        snapshot=shop.snapshot,
        scoring=everybody,
    )
    (alerted,) = planted.control_alerted_keys.values()
    gone = {alerted[0], client.rows(shop.dataset, "test", outcomes=True)["entity"][0]}

    client.erase(gone)
    assert not any(traces(stack, key) for key in gone)
    after = shop.backtest(bundle=bundle, scoring=rarely_seen, **FULL_BOOK).report
    assert after.n_erased == len(gone)
    assert client.snapshots()[0].table.erased.entities == len(gone)


def test_a_running_study_goes_on_without_the_rows(stack, team, tmp_path):
    client, rows = team(), live.population(100).with_columns(pl.col("customer") + "!")
    study, gone = live.start(client, max_units=100, looks=1), rows["customer"][[3, 60, 90]]
    client.add_predictions(study, live.predictions(rows), entity="customer")
    client.add_outcomes(study, live.outcomes(rows[:50]))
    client.erase(gone.to_list())
    rebuild("protocol-registry", stack.folder)
    assert not any(traces(stack, key) for key in gone)

    assert client.add_predictions(study, live.predictions(rows)).repeated == 100
    assert client.add_outcomes(study, live.outcomes(rows[:80])).added == 30
    rest = live.outcomes(rows[80:].filter(pl.col("customer") != gone[2]))
    client.add_outcomes(study, rest)
    assert (
        client.add_outcomes(study, complete_through=datetime.now(UTC), rest="unknown").closed == 1
    )
    evaluation = client.evaluation(client.study(study, wait=True).report_id)
    assert evaluation.report.verdict.criteria[0].units == 97
    client.erase(gone.to_list())
    assert not any(traces(stack, key) for key in gone)
    assert recomputes(client, evaluation, tmp_path)


def test_gc_lists_and_only_then_deletes_what_a_refusal_left(stack, team, cli):
    client, rows = team(), customers(50)
    study = Study(client).declare()
    study.add(rows)
    model, file = study.seal(rows), client.upload(rows)
    client.outlook(study.dataset)  # The index has then written its sketches.
    before = set(stack.blobs.rglob("v1/*/*"))
    with refused("scores_already_sealed"):
        client.add_scores(file, model, column="noise")
    (left,) = set(stack.blobs.rglob("v1/*/*")) - before
    assert not client.gc().count

    age(stack.blobs / "v1")
    assert left.name in cli("gc").out
    assert left.exists()
    assert "Deleted" in cli("gc", "--yes").out
    assert not left.exists()
    assert not client.gc().count
    assert study.evaluate(model).criteria[0].units == 50
    with troth.Client(stack.url, stack.tokens["steward"]) as steward, refused("role_too_low"):
        steward.gc()


def test_only_the_bound_columns_of_a_table_in_memory_are_sent(stack, team):
    rows = customers(100).with_columns(diagnosis=pl.lit("rare-disease"))
    study = Study(client := team()).declare()
    model = client.add_model("gbdt", study.add(rows))
    client.add_scores(rows, model, column="GOOD")
    assert not files_with("rare-disease", stack.blobs)
    with refused("entity_unclear"):
        study.add(rows.with_columns(account_id=pl.int_range(100) // 4))
