"""The ledger: searching it, and one entry in full."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import Annotated, Literal

from fastapi import Path, Query, Response
from fastapi.responses import RedirectResponse

from troth_audit import queries
from troth_audit.console.listing import EntryFilter
from troth_audit.console.page_context import CurrentPage, Search, Words
from troth_audit.console.routing import page_router
from troth_audit.console.searching import position_hashed

router = page_router()


class LedgerFilters(Search):
    type: Words | None = None
    actor: Words | None = None
    since: date | None = None
    until: date | None = None
    within: Literal["text"] | None = None
    """Otherwise the text is searched only if no name matches."""


@router.get("/console/ledger")
async def search_ledger(page: CurrentPage, filters: Annotated[LedgerFilters, Query()]) -> Response:
    audit, words = page.audit, filters.q or ""
    if one := re.fullmatch(r"(evt_[0-9a-f]{32})|#([0-9]{1,15})", words):
        return RedirectResponse(f"/console/ledger/{one[1] or one[2]}", 303)
    hashed = re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", words.lower())
    if hashed and (position := await position_hashed(page.queries, bytes.fromhex(hashed[1]))):
        return RedirectResponse(f"/console/ledger/{position}", 303)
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
        times=times,
        after=after,
        before=min(filters.before, last + 1),
    )
    by_name = bool(words) and not is_id and not filters.within
    listed = await page.newest(replace(wanted, named=words)) if by_name else None
    if listed is None or not (listed.entries or listed.older):
        by_name = False
        listed = await page.newest(wanted if is_id else replace(wanted, text=words))
    return await page.render(
        "ledger.html",
        listed=listed,
        by_name=by_name,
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
