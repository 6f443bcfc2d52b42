"""Gate bypasses, each with the last gate result that it bore on."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.listing import Wanted
from troth_audit.console.routing import page_router
from troth_audit.console.visit import Search, ThisVisit, event_type

router = page_router()


@router.get("/console/bypasses")
async def list_bypasses(visit: ThisVisit, filters: Annotated[Search, Query()]) -> Response:
    declared = event_type("bypass.declared")
    listed = await visit.newest(Wanted(type=declared, text=filters.q, before=filters.before))
    ids = [entry.subject for entry in listed.entries]
    results = await visit.latest_naming(ids, "gate.compared", "bypass_id")
    return await visit.page("bypasses.html", listed=listed, filters=filters, results=results)
