"""Two registries that know of different erasures, at work on one table."""

import asyncio
from types import SimpleNamespace

import polars as pl

from tests.formats.samples import sample_data
from troth_contracts.erasures import BlobReplaced
from troth_domain.holdings import Holdings
from troth_protocol_registry.storage.erasing import Erasing
from troth_protocol_registry.storage.work import Eraser
from troth_records.partitions import load_table
from troth_records.sealed import store_table
from troth_runtime.blobs import Blobs
from troth_tables.erasure import erasure_blob, list_key, packed_hashes

SECRET = bytes(32)


def test_a_rivals_replacement_loses_the_rows_that_the_rival_did_not_know_of(tmp_path):
    blobs, holdings, key = Blobs(tmp_path.as_uri()), Holdings(), list_key(SECRET, "default")
    table = store_table(blobs, pl.DataFrame({"entity": ["a", "b", "c"], "score:x": [1.0, 2, 3]}))
    lists = [blobs.put(erasure_blob(packed_hashes([it], key), key)) for it in "ab"]
    erasures = [SimpleNamespace(digest=it, only=None, position=n) for n, it in enumerate(lists)]
    taken = set()

    def append(kind, data):
        entry = SimpleNamespace(type=f"troth.{kind}.v1", data=data, position=holdings.position + 1)
        holdings.apply(entry)

    async def create(_caller, _collection, event):
        if not taken:
            rivals = Eraser(blobs, SECRET, "default", (lists[0],), 0).table(table)
            event = event.model_copy(update={"table": rivals})
        if event.replacement_id not in taken:
            taken.add(event.replacement_id)
            append(BlobReplaced.kind, event.document())

    async def nothing(*_):
        return holdings

    append("scores.sealed", sample_data("scores.sealed", blob=table.blob))
    runtime = SimpleNamespace(blobs=blobs, project="default", caller=None, create=create)
    workers, deleter = SimpleNamespace(run=asyncio.to_thread), SimpleNamespace(holdings=nothing)
    overlaps = SimpleNamespace(keep_sketches=nothing)
    asyncio.run(Erasing(runtime, workers, deleter, overlaps, SECRET, erasures, holdings).release(0))
    (left,) = holdings.held.values()
    assert load_table(blobs, left.table)["entity"].to_list() == ["c"]
    assert left.table.erased.entities == 2
