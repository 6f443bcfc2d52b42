"""The registry with 20,000,000 registered rows, against itself when empty."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import asyncpg
import psutil

import troth
from tests.bench.figure import Figure, median_seconds
from tests.e2e.study import customers
from tests.stack import running_fleet

ROWS = 1_000_000
_INDEX_BYTES = """
SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname ^@ 'overlap_'
"""


def family(replica):
    parent = psutil.Process(replica.pid)
    return [parent, *parent.children(recursive=True)]


def idle_megabytes(replica):
    """Resident, of the API and all its workers, once they have nothing to do."""

    def cpu_seconds():
        return sum(sum(each.cpu_times()[:2]) for each in family(replica))

    before = -1
    while (now := cpu_seconds()) - before > 0.5:
        before = now
        time.sleep(12)  # Polars gives its freed memory back within ten seconds.
    time.sleep(12)  # A worker that has grown ends ten seconds after its last task, however small.
    return sum(each.memory_info().rss for each in family(replica)) / 1e6


def start_seconds(replica, client, dataset):
    """Until it has answered for a look."""
    times = []
    for _ in range(5):
        replica.stop()
        times.append(median_seconds(lambda: (replica.start(), client.outlook(dataset)), 1))
    return min(times)


async def index_bytes(url):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute("VACUUM")
        return int(await connection.fetchval(_INDEX_BYTES))
    finally:
        await connection.close()


def run(datasets=20):
    with (
        tempfile.TemporaryDirectory() as name,
        running_fleet(Path(name), {"audit": 1, "protocol-registry": 1}) as fleet,
        troth.Client(fleet.url, fleet.token) as client,
    ):
        [replica] = fleet.replicas["protocol-registry"]
        labels = {client.add_label("left", classes=["No", "Yes"]).label_id: "left"}

        def add(rows):
            rows = rows.select("customer", "left")
            return client.add_dataset(rows, name="rows", entity="customer", labels=labels)

        def add_and_look():
            seconds = (
                median_seconds(lambda: client.outlook(add(customers(1000))), 1) for _ in "x" * 15
            )
            return median(seconds)

        first = add(customers(1000))
        small, start = add_and_look(), start_seconds(replica, client, first)
        for seed in range(datasets):
            rows = customers(ROWS, seed)
            client.record_look(add(rows), note="So that a copy of these rows counts as seen.")
        assert client.outlook(add(rows.sample(40, seed=1))).standing.seen_share == 1
        size = f"{datasets * ROWS:,} rows"
        yield Figure(f"{size}: idle memory", idle_megabytes(replica), "MB", at_most=500)
        later = add_and_look()
        yield Figure(
            f"{size}: add 1,000 rows and look at them",
            later / small,
            "x the time when empty",
            at_most=2,
            note=f"{later * 1000:.0f} ms against {small * 1000:.0f} ms",
        )
        again = start_seconds(replica, client, first)
        yield Figure(
            f"{size}: start and answer",
            again / start,
            "x the time when empty",
            at_most=1.2,
            note=f"{again:.2f} s against {start:.2f} s",
        )
        yield Figure(
            f"{size}: idle memory after a restart", idle_megabytes(replica), "MB", at_most=500
        )
        stored = asyncio.run(index_bytes(fleet.servers.database_url("admin")))
        yield Figure("the index in PostgreSQL", stored / datasets / ROWS, "bytes a row")
