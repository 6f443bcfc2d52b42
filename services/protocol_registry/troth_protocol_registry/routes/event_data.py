"""/v1/snapshots and /v1/erasures."""

from troth_contracts.erasures import ErasureRecord
from troth_contracts.event_data import ErasureRequest, SnapshotRecord, SnapshotRequest
from troth_domain.erasures import ERASURES
from troth_domain.snapshots import SNAPSHOTS
from troth_protocol_registry.context import NAME, Context
from troth_protocol_registry.handlers import event_data
from troth_protocol_registry.handlers.erasures import erase as erase_entities
from troth_runtime.http.auth import Steward
from troth_runtime.http.paging import Wait
from troth_runtime.http.reads import add_list, collection_router
from troth_runtime.http.routing import api_router
from troth_runtime.jobs.requests import await_record

snapshots = collection_router("snapshots", NAME, SNAPSHOTS)
erasures = api_router("erasures")
add_list(erasures, NAME, ERASURES)


@snapshots.post("")
async def pin_snapshot(body: SnapshotRequest, caller: Steward, context: Context) -> SnapshotRecord:
    return await event_data.pin_snapshot(context, caller, body)


@erasures.post("")
async def erase(body: ErasureRequest, caller: Steward, context: Context) -> ErasureRecord:
    return await erase_entities(context, caller, body)


@erasures.get("/{erasure_id}")
async def get_erasure(erasure_id: str, context: Context, wait: Wait = 0) -> ErasureRecord:
    """With `wait`, as soon as its rows are gone."""
    return await await_record(
        context.runtime, ERASURES, erasure_id, wait, lambda it: it.status != "running"
    )
