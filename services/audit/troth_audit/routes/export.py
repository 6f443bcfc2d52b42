"""The whole ledger, which holds every project's entries."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from troth_audit import pages, timestamps
from troth_audit.context import CurrentAudit
from troth_audit.routes.projections import Position
from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import InvalidArgument
from troth_runtime.http.routing import api_router

router = api_router("audit", across_projects=True)

LINES = "application/x-ndjson"


class ExportQuery(BaseModel, extra="forbid"):
    after: Position = 0
    size: Position | None = Field(None, description="The last position, such as a checkpoint's")


@router.get("/export", response_class=Response, responses={200: {"content": {LINES: {}}}})
async def export_ledger(
    request: Request, audit: CurrentAudit, query: Annotated[ExportQuery, Query()]
) -> Response:
    """Every entry's exact bytes, one a line. Once a project has been added, it takes an
    installation-wide reader."""
    head = await audit.head()  # First, so that a project which is added meanwhile lies beyond it.
    if not request.state.identity.role_in(DEFAULT_PROJECT) or await audit.projects.several():
        request.state.caller.require_everywhere("reader", "export or back up the ledger")
    size = head if query.size is None else query.size
    if size > head:
        raise InvalidArgument("beyond_head", f"The ledger ends at position {head}, not {size}.")
    lines = pages.export(audit.database, query.after, size, await audit.scanner.damage())
    return StreamingResponse(lines, media_type=LINES)


@router.get("/timestamps", response_class=Response, responses={200: {"content": {LINES: {}}}})
async def export_timestamps(
    audit: CurrentAudit,
    size: Annotated[
        int | None, Query(ge=0, le=2**53, description="The default is the head.")
    ] = None,
) -> Response:
    """Every timestamp on a checkpoint of up to `size` entries, one a line."""
    until = await audit.head() if size is None else size
    return StreamingResponse(timestamps.export(audit.database, until), media_type=LINES)
