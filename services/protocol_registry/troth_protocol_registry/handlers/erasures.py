"""Erasing entities, and finding the datasets and snapshots that lose rows by it."""

import asyncio

from troth_contracts.erasures import ErasureRecord
from troth_contracts.errors import DataLoss
from troth_contracts.event_data import ErasureRequest
from troth_contracts.files import StoredTable
from troth_domain import erasures
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS
from troth_domain.erasures import ERASURES, LIST_PARTS, Erase, InForce, Table
from troth_domain.snapshots import SNAPSHOTS
from troth_protocol_registry.context import RegistryContext
from troth_records.loading import erasures_in_force
from troth_runtime.blobs import Blobs
from troth_runtime.commands import finder
from troth_runtime.named_blobs import blobs_of
from troth_tables.erasure import erasure_blob, list_key, loses_rows, packed_hashes, read_erased


async def erase(context: RegistryContext, caller: Caller, request: ErasureRequest) -> ErasureRecord:
    runtime, keys = context.runtime, set(request.entities)
    records = await runtime.current()
    position = runtime.projector.cursor.position
    only = [
        *await records.get_each(DATASETS, request.dataset_ids),
        *await records.get_each(SNAPSHOTS, request.snapshot_ids),
    ]
    key = list_key(context.holdout_key, caller.project)
    hashes = await asyncio.to_thread(packed_hashes, keys, key)
    digest = await asyncio.to_thread(runtime.blobs.put, erasure_blob(hashes, key))
    erasure_id, tables = erasures.erasure_id(digest, only, caller.project), list[Table]()
    if not await records.find(ERASURES, erasure_id):
        tables += [*await records.list(SNAPSHOTS), *await records.list(DATASETS)]
    touched = []
    for table in tables:
        if table.table and erasures.covers(only, table) and erasures.is_ready(table, position):
            earlier = await erasures_in_force(records, table)
            # One table at a time, so that other requests get their turns at the worker.
            if await context.workers.run(_touches, runtime.blobs, digest, table.table, earlier):
                touched.append(table)
    event = erasures.recorded(
        digest, len(keys), caller.project, only=only, touched=touched, checked_through=position
    )
    for part in erasures.listed(erasure_id, hashes):
        await runtime.create(caller, LIST_PARTS, part)
    done = await runtime.execute(Erase(caller, event), erasures.erase, finder(ERASURES, erasure_id))
    erasure = await runtime.get(ERASURES, erasure_id, at=done.position)
    context.sweeper.wake()
    return erasure


def _touches(blobs: Blobs, erasure: str, table: StoredTable, earlier: InForce) -> bool:
    try:
        erased = read_erased([blobs.get(erasure)])
        return any(
            loses_rows(blobs.get(blob), erased, lambda: read_erased(map(blobs.get, earlier)))
            for blob in blobs_of(blobs, table)
        )
    except DataLoss:
        return True  # A damaged table holds up no erasure, and is under it once it is restored.
