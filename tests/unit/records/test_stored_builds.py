"""A stored dataset is the same in any partitions, wherever they are built."""

import asyncio
import subprocess
from types import SimpleNamespace

import pytest

from tests.dask_cluster import dask_cluster
from tests.stack import eventually
from tests.unit.records.test_snapshots import EVENTS, parquet, pin
from tests.unit.timeline.scenarios import day, rule, scenario
from troth_contracts.errors import TrothError
from troth_contracts.event_data import Build
from troth_contracts.projects import checked_project
from troth_protocol_registry.event_work import build_dataset
from troth_protocol_registry.overlap.work import Indexer, SourceKeys
from troth_records.partitions import partition_map
from troth_runtime.blobs import Blobs
from troth_runtime.jobs.cluster import ClusterSettings
from troth_runtime.jobs.workers import open_workers
from troth_timeline.progress import no_progress

KEY = b"0123456789abcdef"


def built(blobs, partition_rows, progress=no_progress):
    """All that is recorded or indexed of a dataset, but for its partitions."""
    table = pin(blobs, [parquet(EVENTS)], partition_rows).table
    snapshot = SimpleNamespace(name="events", table=table, censor_clock=day(200))
    request = Build(**dict(scenario(5).sampling), builder_version=1)
    labels = {"churn": rule("churn", "absence", 10)}
    stored, manifest = build_dataset(blobs, "id", snapshot, labels, request, [], KEY, progress)
    assert stored.table.partitions == table.partitions
    indexed = Indexer(None, "", blobs, KEY)._sketches(SourceKeys(None, "id", stored))
    return stored.table.fingerprint, stored.counts, manifest, [blob for _, blob in indexed]


def coordinate(notes):
    with partition_map() as each:
        list(each(subprocess.check_call, [["sh", "-c", 'echo >> "$0"; sleep 0.1', notes]] * 200))


@pytest.fixture
def blobs(tmp_path, monkeypatch):
    monkeypatch.setenv("TROTH_THREADS", "1")
    return Blobs((tmp_path / "blobs").as_uri())


def test_partitions_change_nothing_that_is_recorded_or_indexed(blobs):
    assert built(blobs, 25) == built(blobs, 10**6)


def test_a_build_that_could_not_be_indexed_is_refused(blobs, monkeypatch):
    monkeypatch.setenv("TROTH_WORKER_MEMORY_BYTES", "10000")
    with pytest.raises(TrothError, match=r"too_many_targets.*calendar anchors"):
        built(blobs, 10**6)


def test_dask_gives_the_same_dataset_though_a_worker_is_killed(blobs, tmp_path, monkeypatch):
    expected = built(blobs, 10**6)
    with dask_cluster(tmp_path / "dask", 2) as cluster:
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)

        def kill_one(step, done):
            if step.startswith("deriving") and done > 0.2 and cluster.workers[0].running:
                cluster.workers[0].kill()

        assert built(blobs, 25, kill_one) == expected
        assert not cluster.workers[0].running

        # A refusal comes back as it is, and reaches no log.
        with partition_map() as each, pytest.raises(TrothError, match=r"^invalid_project.*Secret"):
            list(each(checked_project, ["Secret"]))
        assert "Secret" not in cluster.workers[1].log.read_text()

        # A job is cancelled or timed out by stopping its worker. Dask then starts no more of it.
        async def stop_a_job(notes):
            async with open_workers(1) as workers:
                task = asyncio.create_task(workers.run(coordinate, notes))
                await asyncio.to_thread(eventually, notes.exists)
                task.cancel()
                await asyncio.wait([task])

        asyncio.run(stop_a_job(notes := tmp_path / "notes"))
        with partition_map() as each:
            assert list(each(abs, [-1])) == [1]
        assert notes.stat().st_size < 100


@pytest.mark.parametrize("address", ["tcp://dask:8786", "dask:8786", "tls://127.0.0.1:8786"])
def test_a_cluster_elsewhere_needs_tls_and_tls_needs_a_certificate(monkeypatch, address):
    monkeypatch.setenv("TROTH_DASK_ADDRESS", address)
    with pytest.raises(TrothError, match=r"invalid_setting.*TROTH_DASK_ADDRESS.*tls://"):
        ClusterSettings.from_environment()
