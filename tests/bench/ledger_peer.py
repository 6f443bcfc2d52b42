"""The eventsourcing library on the same PostgreSQL: in process, with no chain and no bus."""

import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event


class Record(Aggregate):
    @event("Noted")
    def note(self, data):
        pass


def peer_rate(url, data, *, threads, batch, seconds):
    """Events a second. Each thread extends an aggregate of its own, `batch` events a save."""
    url = urlsplit(url)
    application = Application(
        env={
            "PERSISTENCE_MODULE": "eventsourcing.postgres",
            "POSTGRES_DBNAME": url.path[1:],
            "POSTGRES_HOST": url.hostname,
            "POSTGRES_PORT": str(url.port),
            "POSTGRES_USER": url.username,
            "POSTGRES_PASSWORD": url.password,
            "POSTGRES_POOL_SIZE": str(threads),
            "POSTGRES_ENABLE_DB_FUNCTIONS": "y",
        }
    )

    def write(until):
        record, count = Record(), 0
        while time.perf_counter() < until:
            for _ in range(batch):
                record.note(data)
            application.save(record)
            count += batch
        return count

    try:
        with ThreadPoolExecutor(threads) as pool:
            sum(pool.map(write, [time.perf_counter() + 0.2] * threads))
            start = time.perf_counter()
            count = sum(pool.map(write, [start + seconds] * threads))
            return count / (time.perf_counter() - start)
    finally:
        application.close()
