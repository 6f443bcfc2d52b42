"""The ledger: searching it, and one entry in full."""

import re
from datetime import UTC, date, datetime, time
from typing import Annotated

from fastapi import Path, Query, Response
from fastapi.responses import RedirectResponse

from troth_audit import queries
from troth_audit.console.listing import EntryFilter
from troth_audit.console.page_context import CurrentPage, Search, Words
from troth_audit.console.routing import page_router

router = page_router()


class LedgerFilters(Search):
    type: Words | None = None
    actor: Words | None = None
    since: date | None = None
    until: date | None = None


@router.get("/console/ledger")
async def search_ledger(page: CurrentPage, filters: Annotated[LedgerFilters, Query()]) -> Response:
    audit, words = page.audit, filters.q or ""
    if one := re.fullmatch(r"(evt_[0-9a-f]{32})|#([0-9]{1,15})", words):
        return RedirectResponse(f"/console/ledger/{one[1] or one[2]}", 303)
    is_id = re.fullmatch(r"[a-z]{3}_[0-9a-f]{32}", words)
    days = queries.Filters(
        since=datetime.combine(filters.since, time.min, UTC) if filters.since else None,
        until=datetime.combine(filters.until, time.max, UTC) if filters.until else None,
    )
    head = await page.queries.head()
    after, last, times = await page.queries.between(days, 0, head)
    wanted = EntryFilter(
        type=filters.type,
        actor=filters.actor,
        mentions=words if is_id else None,
        text=None if is_id else words,
        times=times,
        after=after,
        before=min(filters.before, last + 1),
    )
    return await page.render(
        "ledger.html",
        listed=await page.newest(wanted),
        filters=filters,
        head=head,
        types=await page.queries.event_types(),
        key=audit.signer.keyring.verifiers[0],
        witness_fault=audit.faults.get("witness"),
        scanned=audit.scanner.last_clean,
        scan_fault=audit.faults.get("scan"),
    )


@router.get("/console/ledger/{event}")
async def show_entry(
    page: CurrentPage, event: Annotated[str, Path(pattern=r"^(evt_[0-9a-f]{32}|[0-9]{1,15})$")]
) -> Response:
    entry = await page.queries.event(int(event) if event.isdigit() else event)
    earlier, later = await page.queries.neighbours(entry.position)
    return await page.render(
        "entry.html", entry=page.read(entry), written=entry.data, earlier=earlier, later=later
    )
