"""Erasures. The ledger holds how many entities each names, and never their keys."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.listing import EntryFilter
from troth_audit.console.page_context import CurrentPage, ListFilters
from troth_audit.console.routing import page_router

router = page_router()

_STATES = ("erasure.recorded", "erasure.repeated", "erasure.completed", "erasure.failed")
_TABLES_NAMED = 3


@router.get("/console/erasures")
async def list_erasures(page: CurrentPage, filters: Annotated[ListFilters, Query()]) -> Response:
    listed = await page.newest(EntryFilter(type=_STATES[0], before=filters.before))
    for entry in listed.entries:
        for field in ("only", "touched"):
            page.will_name(entry.data.get(field, [])[:_TABLES_NAMED])
    return await page.render(
        "erasures.html",
        listed=listed,
        filters=filters,
        states=await page.latest_about(listed.subjects, *_STATES),
        most=_TABLES_NAMED,
    )
