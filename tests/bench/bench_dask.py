"""A build and a backtest of 20,000,000 stored events, on one Dask worker and on two.

The report must have the same bytes with no cluster, and when a worker is killed in each job.
DASK_EVENTS sets another number.
"""

import os
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl

from tests.bench.backtest_job import HORIZON, START, model
from tests.bench.bench_scale import event_files
from tests.bench.figure import Figure
from tests.dask_cluster import dask_cluster
from troth_contracts.event_data import Build, EventColumns, Shares, SnapshotRequest, Window
from troth_contracts.labels import Label
from troth_ledger.canonical import canonical, content_id
from troth_protocol_registry.event_work import build_dataset
from troth_protocol_registry.snapshot_work import store_snapshot
from troth_records.partitions import partition_map, partitions_of
from troth_records.snapshots import load_source
from troth_runtime.blobs import Blobs
from troth_timeline.backtest.replay import replay
from troth_timeline.backtest.terms import Terms
from troth_timeline.progress import no_progress

LABELS = {
    "churn": Label(name="churn", task="binary", rule={"kind": "absence", "horizon_days": HORIZON})
}
BUILD = Build(
    window=Window(start=START + timedelta(60), end=START + timedelta(240)),
    split=Shares(test=0.3),
    every="14d",
    builder_version=2,
)
TERMS = Terms(
    labels=LABELS,
    cutoffs=tuple(START + timedelta(day) for day in range(60, 240, 7)),
    alert_budget=1000,
    arms=("linear", "recency"),
)


def pinned(blobs, events):
    files = [
        SimpleNamespace(name=name, digest=blobs.put(content), size=len(content))
        for name, content in event_files(events)
    ]
    columns = EventColumns(entity="entity", time="time", type="type", value="value")
    request = SnapshotRequest(file_ids=[content_id("fil", 0)], columns=columns)
    stored = store_snapshot(blobs, files, request, START + timedelta(999), 1_000_000)
    return SimpleNamespace(name="events", **stored._asdict())


def job(blobs, snapshot, progress=no_progress):
    """Its seconds, without those of making the model's scores, and its results."""
    began = time.perf_counter()
    stored, _ = build_dataset(blobs, "bench", snapshot, LABELS, BUILD, [], b"k" * 16, progress)
    seconds, dataset = time.perf_counter() - began, partitions_of(blobs, stored.table)
    score = model(pl.col("feature:events_total"), pl.col("feature:tenure_days"))
    rows = pl.concat(it.load(["target", "split", *score.meta.root_names()]) for it in dataset)
    scores = rows.filter(split="test").select("target", score.alias("score:churn")).sort("target")
    began, built_from = time.perf_counter(), (load_source(blobs, snapshot, BUILD), BUILD)
    with partition_map() as each:
        found = replay(
            TERMS, dataset, scores, {}, built_from=built_from, each=each, progress=progress
        )
    results = stored.table.fingerprint, stored.sketch, canonical(found.document())
    return seconds + time.perf_counter() - began, results


def run():
    with tempfile.TemporaryDirectory() as folder:
        blobs = Blobs(Path(folder, "blobs").as_uri())
        snapshot = pinned(blobs, int(os.environ.get("DASK_EVENTS", 20_000_000)))
        local, expected = job(blobs, snapshot)
        yield Figure("on local processes", local, "s")
        with (
            dask_cluster(Path(folder, "dask"), 1) as cluster,
            patch.dict(os.environ, cluster.environment),
        ):
            seconds = []
            for workers in ("one Dask worker", "two"):
                job(blobs, snapshot)  # A worker lasts, so it loads the engine only once.
                taken, results = job(blobs, snapshot)
                assert results == expected
                seconds.append(taken)
                yield Figure(f"on {workers}", taken, "s")
                cluster.add_worker().process.wait_ready()
            yield Figure("two are as fast as one", seconds[0] / seconds[1], "times", at_least=1.4)

            def kill_one(step, done):
                for at, (name, share) in enumerate([("deriving", 0.4), ("ranking", 0.35)]):
                    if step.startswith(name) and done > share:
                        cluster.workers[at].kill()

            taken, results = job(blobs, snapshot, kill_one)
            assert results == expected
            assert [worker.running for worker in cluster.workers] == [False, False, True]
            yield Figure("on three, of which two are killed", taken, "s", note="the same bytes")
