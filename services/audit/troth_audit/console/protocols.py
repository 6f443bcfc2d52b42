"""Protocols, and each one's terms, verdicts and timeline."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit import queries
from troth_audit.console.listing import END, Wanted, mentioned_more_than
from troth_audit.console.reports import VerdictFilters, verdicts_wanted
from troth_audit.console.routing import page_router
from troth_audit.console.visit import Search, ThisVisit, event_type
from troth_contracts.base import Id

router = page_router()

BUSY = 500
"""The full timeline reads every event that names a protocol. Past this many, it is too slow."""
_VERDICTS, _STEPS = 5, 100


@router.get("/console/protocols")
async def list_protocols(visit: ThisVisit, filters: Annotated[Search, Query()]) -> Response:
    declared = event_type("protocol.declared")
    listed = await visit.newest(Wanted(type=declared, text=filters.q, before=filters.before))
    ids = [entry.subject for entry in listed.entries]
    return await visit.page(
        "protocols.html",
        listed=listed,
        filters=filters,
        withdrawals=await visit.latest_about(ids, "protocol.withdrawn"),
        verdicts=await visit.latest_naming(ids, "verdict.issued", "protocol_id"),
    )


@router.get("/console/protocols/{protocol_id}")
async def show_protocol(
    visit: ThisVisit, protocol_id: Id, after: Annotated[int, Query(ge=0, le=END)] = 0
) -> Response:
    audit, protocol = visit.audit, await visit.one(protocol_id, "protocol.declared")
    busy = await mentioned_more_than(audit.database, protocol_id, BUSY)
    timeline = await (
        audit.queries.events(queries.Filters(mentions=protocol_id), after, _STEPS)
        if busy
        else audit.queries.timeline(protocol_id, after, _STEPS)
    )
    visit.relying_on(timeline.items)
    terms = protocol.data["terms"]
    declared = await visit.latest_about(
        [*terms["labels"], *terms["comparator_ids"]], "label.declared", "comparator.declared"
    )
    return await visit.page(
        "protocol.html",
        protocol=protocol,
        declared=declared,
        withdrawal=(await visit.latest_about([protocol_id], "protocol.withdrawn")).get(protocol_id),
        verdicts=await visit.newest(
            verdicts_wanted(VerdictFilters(protocol=protocol_id)), _VERDICTS
        ),
        timeline=timeline,
        busy=busy,
        after=after,
    )
