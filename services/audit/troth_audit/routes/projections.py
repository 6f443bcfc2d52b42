"""Reading a project's entries: its events, and the audit projections."""

import asyncio
from typing import Annotated, Literal

import msgspec
from fastapi import Path, Query, Response
from pydantic import BaseModel, Field

from troth_audit.checked_rows import intact
from troth_audit.context import AuditContext, CurrentAudit, CurrentQueries
from troth_audit.queries import EntryPage, Filters
from troth_contracts.audit import Attempt, AuditEvent, AuditPage, SubjectState
from troth_contracts.base import Id, Instant
from troth_contracts.ledger import Entry
from troth_runtime.http.routing import api_router

router = api_router("audit")

Position = Annotated[int, Field(ge=0, le=2**53)]
Text = Annotated[str, Field(min_length=1, max_length=512)]
JSON = "application/json"


class PageQuery(BaseModel, extra="forbid"):
    """A misspelt filter is refused, since ignoring it would answer another question."""

    after: Position = 0
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,15}$")] | None = None
    limit: int = Field(100, ge=1, le=1000)

    @property
    def start(self) -> int:
        return max(self.after, int(self.cursor or 0))


class EventQuery(PageQuery):
    type: Text | None = Field(
        None, description="`troth.verdict.issued.v1`, or `verdict.issued` for every version"
    )
    actor: Text | None = None
    subject: Text | None = Field(None, description="The id that the event is about")
    mentions: Id | None = Field(None, description="An id anywhere in the event")
    since: Instant | None = None
    until: Instant | None = None
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for a first match")


class AttemptQuery(PageQuery):
    protocol_id: Id | None = None
    model_id: Id | None = None
    dataset_id: Id | None = None
    job_id: Id | None = None
    kind: Literal["evaluation", "trial", "backtest", "injection_test", "study"] | None = None
    status: Literal["running", "succeeded", "failed", "resumed"] | None = None


class StateQuery(PageQuery):
    at: Position | None = Field(None, description="A position. The default is the head.")
    subject: Text | None = None
    kind: Text | None = None


def _item(entry: Entry) -> bytes:
    return b'{"position":%d,"hash":"%b",%b' % (entry.position, entry.hash.encode(), entry.raw[1:])


async def _page(audit: AuditContext, found: EntryPage[Entry]) -> Response:
    items = [msgspec.Raw(_item(intact(entry))) for entry in found.items]
    page: dict[str, object] = {"items": items, "next_cursor": found.next_cursor, "head": found.head}
    if damage := await audit.scanner.damage():
        page["damage"] = damage.document()
    return Response(msgspec.json.encode(page), media_type=JSON)


@router.get("/events", response_model=AuditPage[AuditEvent])
async def list_events(
    audit: CurrentAudit, queries: CurrentQueries, query: Annotated[EventQuery, Query()]
) -> Response:
    """The events that match every filter given. With `wait` and `after`, it is a live tail."""
    filters = Filters(**query.model_dump(exclude={"wait", *PageQuery.model_fields}))
    clock = asyncio.get_running_loop()
    deadline, after = clock.time() + query.wait, query.start
    while True:
        found = await queries.events(filters, after, query.limit)
        if found.items or clock.time() >= deadline:
            return await _page(audit, found)
        after = max(after, found.head)
        await audit.commits.wait(deadline - clock.time())


@router.get("/events/{event}", response_model=AuditEvent)
async def get_event(
    queries: CurrentQueries,
    event: Annotated[str, Path(pattern=r"^(evt_[0-9a-f]{32}|[0-9]{1,15})$")],
) -> Response:
    """One event, by the `audit_id` or the `position` that a write returned."""
    entry = await queries.event(int(event) if event.isdigit() else event)
    return Response(_item(intact(entry)), media_type=JSON)


@router.get("/timeline/{id}", response_model=AuditPage[AuditEvent])
async def get_timeline(
    audit: CurrentAudit, queries: CurrentQueries, id: Id, query: Annotated[PageQuery, Query()]
) -> Response:
    """A protocol's history, or any other id's: the events that name it, and those about what they
    name."""
    return await _page(audit, await queries.timeline(id, query.start, query.limit))


@router.get("/lineage/{id}", response_model=AuditPage[AuditEvent])
async def get_lineage(
    audit: CurrentAudit, queries: CurrentQueries, id: Id, query: Annotated[PageQuery, Query()]
) -> Response:
    """All that a report, or any other id, rests on."""
    return await _page(audit, await queries.lineage(id, query.start, query.limit))


@router.get("/attempts")
async def list_attempts(
    audit: CurrentAudit, queries: CurrentQueries, query: Annotated[AttemptQuery, Query()]
) -> AuditPage[Attempt]:
    """Every launch of an evaluation, trial, backtest or injection test, failures included."""
    ids = (query.protocol_id, query.model_id, query.dataset_id, query.job_id)
    found = await queries.attempts(
        [id for id in ids if id], query.start, query.limit, kind=query.kind, status=query.status
    )
    damage = await audit.scanner.damage()
    return AuditPage(
        items=found.items, next_cursor=found.next_cursor, head=found.head, damage=damage
    )


@router.get("/state")
async def get_state(
    audit: CurrentAudit, queries: CurrentQueries, query: Annotated[StateQuery, Query()]
) -> AuditPage[SubjectState]:
    """Each id as it stood at a position. For later pages, pass the first one's `head` as `at`."""
    found = await queries.state(
        query.at, query.start, query.limit, subject=query.subject, kind=query.kind
    )
    damage = await audit.scanner.damage()
    return AuditPage(
        items=found.items, next_cursor=found.next_cursor, head=found.head, damage=damage
    )
