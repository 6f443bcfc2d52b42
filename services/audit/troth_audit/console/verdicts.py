"""The list of verdicts."""

from collections import Counter
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from troth_audit.console import listing
from troth_audit.console.listing import EntryFilter
from troth_audit.console.page_context import CurrentPage, ListFilters, PageContext
from troth_audit.console.routing import page_router
from troth_contracts.base import Id
from troth_contracts.report import Overall

router = page_router()

_OFFERED = 100
"""How many of the newest protocols the filter offers. Each protocol's page leads to its own."""


class VerdictFilters(ListFilters):
    protocol: Id | None = None
    overall: Overall | None = None
    standing: Literal["confirmatory", "exploratory"] | None = None


def verdict_filter(filters: VerdictFilters) -> EntryFilter:
    confirmatory = filters.standing and str(filters.standing == "confirmatory").lower()
    return EntryFilter(
        type="verdict.issued",
        mentions=filters.protocol,
        fields={
            "protocol_id": filters.protocol,
            "overall": filters.overall,
            "confirmatory": confirmatory,
        },
        before=filters.before,
    )


@router.get("/console/verdicts")
async def list_verdicts(page: CurrentPage, filters: Annotated[VerdictFilters, Query()]) -> Response:
    protocol = filters.protocol and await page.one(filters.protocol, "protocol.declared")
    listed = await page.newest(verdict_filter(filters))
    return await page.render(
        "verdicts.html",
        listed=listed,
        filters=filters,
        protocol=protocol,
        offered=await _protocols_on_offer(page),
    )


async def _protocols_on_offer(page: PageContext) -> dict[str, str]:
    """The newest, and those that the page shows. A name that several share gets part of the id."""
    newest = await listing.newest(page.queries, EntryFilter(type="protocol.declared"), _OFFERED)
    shown = [entry for entry in (await page.named()).values() if "terms" in entry.data]
    names = {e.subject: str(e.data.get("name", e.subject)) for e in (*newest.entries, *shown)}
    uses = Counter(names.values())
    labels = {
        id_: name if uses[name] == 1 else f"{name} ({id_[:10]})" for id_, name in names.items()
    }
    return dict(sorted(labels.items(), key=lambda pair: pair[1].casefold()))


@router.get("/console/verdicts/latest")
async def latest_verdict(page: CurrentPage) -> Response:
    """What an open list asks again and again, so that it is built only when there is news."""
    listed = await page.newest(EntryFilter(type="verdict.issued"), 1)
    warned = "damaged" if await page.audit.scanner.damage() else ""
    return PlainTextResponse("".join(entry.hash for entry in listed.entries) + warned)
