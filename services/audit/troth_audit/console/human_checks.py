"""Human checks: the cases drawn for people to mark, and whether their marks have come."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.listing import EntryFilter, Listing
from troth_audit.console.page_context import CurrentPage, ListFilters, PageContext
from troth_audit.console.routing import page_router
from troth_contracts.ledger import Entry

router = page_router()


@router.get("/console/human-checks")
async def list_human_checks(
    page: CurrentPage, filters: Annotated[ListFilters, Query()]
) -> Response:
    listed = await page.newest(EntryFilter(type="human_check.drawn", before=filters.before))
    marks = await marks_of(page, listed)
    return await page.render("human_checks.html", listed=listed, filters=filters, marks=marks)


async def marks_of(page: PageContext, checks: Listing) -> dict[str, Entry]:
    """Marks are sealed as score sets, whose scorer is their check."""
    return await page.latest_naming(checks.subjects, "scores.sealed", "scorer_id")
