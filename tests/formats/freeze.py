"""Freeze what this release stores: `python -m tests.formats.freeze`, once for each release.

The sample is a small tour of every command on generated rows. Its two keys protect nothing else.
"""

import asyncio
import contextlib
import os
import shutil
import tempfile
import zipfile
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import asyncpg

from tests import tour
from tests.bench import workflows
from tests.object_store import object_store
from tests.stack import fresh_servers_in, running_stack
from tests.timestamp_authority import Authority
from troth_contracts.topology import SERVICES, schema_name

KEPT = [
    "authority/root.pem",
    "baseline.json",
    "data/blobs",
    "data/secrets/holdout-key",
    "data/secrets/schema-version",
    "data/secrets/signing-key",
    "database",
    "holdout.csv",
    "ledger.jsonl",
    "ledger.jsonl.checkpoint",
    "ledger.jsonl.timestamps",
    "ledger.key",
    "local-receipt.json",
    "policy.yaml",
    "receipt.json",
    "receipt.zip",
    "results.csv",
    "study.zip",
    "terms.json",
]
LAST = [
    "receipt churn --output terms.json",
    "receipt good --output receipt.json",
    "audit export ledger.jsonl",
]


async def copy_tables(url, folder):
    connection = await asyncpg.connect(url)
    query = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname = ANY($1)"
    for schema, table in await connection.fetch(query, list(map(schema_name, SERVICES))):
        output = folder / f"{schema}.{table}"
        await connection.copy_from_table(table, schema_name=schema, output=output)
    await connection.close()


def take_the_tour(folder):
    """With timestamps, and with snapshots of several partitions."""
    with object_store() as lake, Authority(folder / "authority").serving() as authority:
        settings = {"TROTH_TIMESTAMP_URL": authority.url, "TROTH_PARTITION_ROWS": "400"}
        with running_stack(folder / "data", settings | lake.environment | workflows.SOURCES) as up:
            os.environ.update(up.environment())
            tour.write_inputs(1000)
            workflows.write_inputs(1000, lake)
            script = chain(tour.SCRIPT, workflows.script(), LAST)
            list(tour.take(tour.in_this_process, up.folder, script))
    return up


def main():
    sample = Path(__file__).with_name(f"{version('troth')}.zip")
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        stack = take_the_tour(Path(name))
        Path("database").mkdir()
        with fresh_servers_in(stack.folder) as servers:
            asyncio.run(copy_tables(servers.database_url("admin"), Path("database")))
        with zipfile.ZipFile("sample.zip", "w", zipfile.ZIP_LZMA) as archive:
            for kept in map(Path, KEPT):
                for path in sorted(kept.rglob("*")) if kept.is_dir() else [kept]:
                    archive.write(path)
        if sample.exists():
            raise SystemExit(f"{sample.name} exists, and a frozen sample never changes.")
        shutil.copy("sample.zip", sample)


if __name__ == "__main__":
    main()
