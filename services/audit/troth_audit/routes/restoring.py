"""An admin's routes for a database that is behind."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, BinaryIO

from fastapi import Query, Request

from troth_audit import restoring
from troth_audit.context import AuditContext, CurrentAudit
from troth_audit.routes.export import LINES
from troth_contracts.audit import NewOriginRequest, Restored, RestoredTimestamps
from troth_contracts.errors import TooLarge
from troth_runtime.http.auth import Admin
from troth_runtime.http.routing import api_router
from troth_runtime.http.spooling import spooled_body

router = api_router("audit", across_projects=True)


@router.post("/restore", openapi_extra={"requestBody": {"content": {LINES: {}}}})
async def restore_from_export(
    request: Request,
    audit: CurrentAudit,
    _: Admin,
    checkpoint: Annotated[str, Query(max_length=8000, description="Signed by this ledger's key")],
) -> Restored:
    """Import what the database lacks from an export, which is the body."""
    async with _spooled(request, audit) as spool:
        return await restoring.from_export(audit, spool, checkpoint)


@router.post("/restore/timestamps", openapi_extra={"requestBody": {"content": {LINES: {}}}})
async def restore_timestamps(request: Request, audit: CurrentAudit, _: Admin) -> RestoredTimestamps:
    """Import a backup's timestamps, which are the body. Restore the entries first."""
    async with _spooled(request, audit) as spool:
        return RestoredTimestamps(imported=await restoring.timestamps_from(audit, spool))


@router.post("/restore/stream")
async def restore_from_stream(audit: CurrentAudit, _: Admin) -> Restored:
    """Import what the database lacks from the stream."""
    return await restoring.from_stream(audit)


@router.post("/restore/new-origin")
async def start_new_origin(body: NewOriginRequest, audit: CurrentAudit, caller: Admin) -> Restored:
    """Give up the entries that cannot be imported. The loss is recorded, and checkpoints get a new
    origin. It is refused unless the database is behind."""
    return await restoring.start_new_origin(audit, caller.subject, body.reason)


@asynccontextmanager
async def _spooled(request: Request, audit: AuditContext) -> AsyncIterator[BinaryIO]:
    async def check_size(size: int) -> None:
        if size > (limit := audit.settings.max_upload_bytes):
            raise TooLarge(
                "file_too_large",
                f"The export is over {limit} bytes. Raise TROTH_MAX_UPLOAD_BYTES for the audit "
                "service.",
            )

    async with spooled_body(request, check_size) as path:
        with path.open("rb") as spool:
            yield spool
