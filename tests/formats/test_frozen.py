"""What a user stored with any release opens, whole, in this one."""

import asyncio
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

import troth
from tests.e2e.console.reading import text, visitor
from tests.formats.samples import restore
from tests.searching import age, files_with
from tests.stack import running_stack
from tests.tour import GATE, in_this_process
from troth_backtest.engines import store_report
from troth_contracts.backtests import BacktestReport
from troth_contracts.ledger import parse_entry
from troth_domain.backtests import BACKTESTS
from troth_ledger.canonical import fingerprint
from troth_records.job_inputs import inputs_of
from troth_runtime.blobs import Blobs
from troth_runtime.database import Pool
from troth_runtime.projection.cache import RecordCache
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.projection.reader import Reader
from troth_stack.servers import running_servers

SAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.zip"))}


@pytest.fixture(params=SAMPLES.values(), ids=list(SAMPLES))
def stored(request, tmp_path, monkeypatch):
    with zipfile.ZipFile(request.param) as sample:
        sample.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TROTH_DATA", str(tmp_path / "no server"))
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "verify ledger.jsonl --key ledger.key",
        "verify receipt.json --key ledger.key --export ledger.jsonl",
        "verify receipt.zip --key ledger.key",
        "verify local-receipt.json",
        f"gate compare results.csv {GATE} --policy policy.yaml --no-record",
    ],
)
def test_a_stored_file_opens(stored, command):
    code, output = in_this_process(command.split())
    assert code == 0, output


@pytest.mark.parametrize("stored", [SAMPLES["0.2.0"]], indirect=True, ids=["0.2.0"])
@pytest.mark.parametrize("file", ["ledger.jsonl", "receipt.json", "terms.json", "study.zip"])
def test_a_stored_timestamp_still_dates_its_entries(stored, file):
    verified = troth.verify(file, key="ledger.key", timestamp_root="authority/root.pem")
    assert verified.ok
    assert verified.existed_by


def test_a_stored_database_and_its_blobs_serve_every_report_and_forget_no_look(stored, request):
    folder, release = restore(stored, stored / "restored"), request.node.callspec.id
    export = Path("ledger.jsonl").read_bytes()
    entries = [parse_entry(line) for line in export.splitlines()]

    with running_stack(folder) as stack, troth.Client(stack.url, stack.token) as client:
        # Uploads that have expired since the sample was made add entries.
        assert stack.http().get("/v1/audit/export").content.startswith(export)
        age(stack.blobs / "v1")
        uploads = {name for it in client.gc(delete=True).items for name in it.uploaded_as}
        assert "default/orders.csv" not in uploads  # A snapshot rests on it.
        every_report_opens_and_recomputes(stack, client, entries)
        for service in ("protocol-registry", "evaluation", "backtest", "verdict"):
            assert in_this_process(["rebuild", service, "--data", str(folder)])[0] == 0
        no_look_is_forgotten(stack, client)
        the_snapshot_still_builds(client)
        if release == "0.1.0":
            assert {"default/holdout.csv", "default/scores.csv"} <= uploads
            assert [it.status for it in client.erasures()] == ["excluded"]
            assert files_with("nobody", stack.blobs)
            client.erase("nobody")
        else:
            assert {it.status for it in client.erasures()} == {"succeeded"}
            assert [it.decision for it in client.study("march").looks] == ["continue"] * 4 + [
                "fail"
            ]
        assert not files_with("nobody", stack.blobs)


def every_report_opens_and_recomputes(stack, client, entries):
    routes = {"verdict": "evaluations", "trial": "trials", "backtest": "backtests"}
    reports = [entry for entry in entries if "report_fingerprint" in entry.data]
    reports = [entry for entry in reports if ".run." not in entry.type]  # Those stay local.
    assert {entry.type.split(".")[1] for entry in reports} == set(routes)
    for entry in reports:
        job = stack.http().get(f"/v1/{routes[entry.type.split('.')[1]]}/{entry.subject}").content
        assert fingerprint(json.loads(job)["report"]) == entry.data["report_fingerprint"]
    lost_rows = {id_ for erasure in client.erasures() for id_ in erasure.touched or ()}
    for entry in (it for it in entries if ".verdict.issued." in it.type):
        whole = entry.data["dataset_id"] not in lost_rows
        path = client.receipt(entry.subject, "again.zip" if whole else "again", with_inputs=whole)
        assert troth.verify(path, key=client.ledger_keys()).ok
    pairs = asyncio.run(backtests_again(running_servers(stack.folder).settings("backtest")))
    assert len(pairs) == 2
    assert all(was.n_entities == now.n_entities > 0 for was, now in pairs)
    assert client.evaluation("good").report.verdict.confirmatory


def no_look_is_forgotten(stack, client):
    with visitor(stack.url, stack.token) as reader:
        assert "Spent holdout" in text(reader.get("/console/holdouts?q=HOLDOUT"))
    most = pl.read_csv("holdout.csv").filter(split="test").drop("split").slice(1)
    again = client.add_dataset(most, name="again", entity="customer", labels={"left": "left"})
    assert client.outlook(again).standing.seen_share == 1

    scores_id = client.evaluation("good").scores_ids[0]
    scores = pl.read_parquet(stack.http().get(f"/v1/scores/{scores_id}/rows").content)
    rows = most.join(scores.select(customer="entity", p=pl.nth(-1)), on="customer")
    rows = rows.with_columns(pl.col("customer").hash().cast(pl.String))
    hashed = client.add_dataset(rows, name="hashed", entity="customer", labels={"left": "left"})
    client.add_scores(rows, client.add_model("again", hashed), column="p")
    assert client.outlook(hashed).standing.earlier_looks[0].matched_by == "scores"
    assert client.rows("holdout", "train").height > 0


def the_snapshot_still_builds(client):
    window = {"start": "2026-01-01", "end": "2026-05-31", "timezone": "UTC"}
    longer = client.dataset("orders")
    shorter = client.build_dataset("orders", protocol="retention", test=0.3, **window)
    assert 0 < shorter.counts.rows < longer.counts.rows


async def backtests_again(settings):
    """Each stored backtest's report, and the one that its stored inputs give now."""
    blobs = Blobs(settings.blob_url)
    async with Pool(settings, "backtest", 1) as pool:
        records = ReadModel(Reader(pool, RecordCache()))
        done = await records.list(BACKTESTS, status="succeeded")
        jobs = [(job, await inputs_of(records, job)) for job in done]
    return [
        [
            BacktestReport.model_validate_json(blobs.get(report))
            for report in (
                job.report_fingerprint,
                store_report(blobs, inputs, job, lambda *_: None),
            )
        ]
        for job, inputs in jobs
    ]
