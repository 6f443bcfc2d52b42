"""Erasures. The keys go to a blob, and the ledger gets their count and a keyed digest."""

import asyncio

from troth_contracts.event_data import ErasureRequest
from troth_contracts.events import Event
from troth_contracts.supplies import ErasureRecord, ErasureRecorded
from troth_ledger.canonical import content_id
from troth_protocol_registry.records import NAME
from troth_protocol_registry.registry import TheRegistry
from troth_runtime.auth import Steward
from troth_runtime.catalog import ERASURES
from troth_runtime.projection.view import View
from troth_runtime.reads import add_get, add_list
from troth_runtime.routing import api_router
from troth_timeline.erasure import erasure_blob

router = api_router("erasures")
add_list(router, NAME, ERASURES)
add_get(router, NAME, ERASURES, "erasure_id")


@router.post("")
async def erase(body: ErasureRequest, caller: Steward, registry: TheRegistry) -> ErasureRecord:
    node, keys = registry.node, set(body.entities)
    digest = await asyncio.to_thread(
        lambda: node.blobs.put(erasure_blob(keys, registry.holdout_key))
    )
    event = ErasureRecorded(erasure_id=content_id("ers", digest), count=len(keys), digest=digest)

    async def decision(view: View) -> list[Event]:
        await view.pin(event.event_aggregate())
        return [] if await view.find(ERASURES, event.erasure_id) else [event]

    return await node.record(caller.subject, decision, ERASURES, event.erasure_id)
