"""Protocols, and each one's terms, verdicts and timeline."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response

from troth_audit import queries
from troth_audit.console.listing import END, mentioned_more_than
from troth_audit.console.page_context import CurrentPage, Search
from troth_audit.console.routing import page_router
from troth_audit.console.verdicts import VerdictFilters, verdict_filter
from troth_contracts.base import Id
from troth_contracts.protocol import ProtocolTerms
from troth_reports.criteria import criteria_in_words, rules_that_do_not_decide

router = page_router()

BUSY = 500
"""The full timeline reads every event that names a protocol. Past this many, it is too slow."""
_VERDICTS, _STEPS = 5, 100


@router.get("/console/protocols")
async def list_protocols(page: CurrentPage, filters: Annotated[Search, Query()]) -> Response:
    listed = await page.newest(filters.among("protocol.declared"))
    return await page.render(
        "protocols.html",
        listed=listed,
        filters=filters,
        verdicts=await page.latest_naming(listed.subjects, "verdict.issued", "protocol_id"),
    )


@router.get("/console/protocols/{protocol_id}")
async def show_protocol(
    page: CurrentPage, protocol_id: Id, after: Annotated[int, Query(ge=0, le=END)] = 0
) -> Response:
    protocol = await page.one(protocol_id, "protocol.declared")
    busy = await mentioned_more_than(page.queries, protocol_id, BUSY)
    timeline = await (
        page.queries.events(queries.Filters(mentions=protocol_id), after, _STEPS)
        if busy
        else page.queries.timeline(protocol_id, after, _STEPS)
    )
    timeline = replace(timeline, items=[*map(page.read, timeline.items)])
    terms = protocol.data["terms"]
    declared = await page.latest_about(
        [*terms["labels"], *terms["comparator_ids"]], "label.declared", "comparator.declared"
    )
    names = {id_: entry.data.get("name", id_) for id_, entry in declared.items()}
    parsed = ProtocolTerms.model_validate(terms, extra="ignore")
    return await page.render(
        "protocol.html",
        must_show=criteria_in_words(parsed, names) if parsed.criteria else [],
        undecided=rules_that_do_not_decide(parsed),
        protocol=protocol,
        declared=declared,
        withdrawal=(await page.latest_about([protocol_id], "protocol.withdrawn")).get(protocol_id),
        verdicts=await page.newest(verdict_filter(VerdictFilters(protocol=protocol_id)), _VERDICTS),
        timeline=timeline,
        busy=busy,
        after=after,
    )
