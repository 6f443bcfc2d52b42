"""Restoring a database that is behind: import the missing tail, or give it up under a new origin.

Only what this service once wrote can be imported: entries under a checkpoint that its own key
signed, or entries on the stream, where it alone publishes.
"""

import asyncio
import secrets
from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO

import asyncpg
import msgspec

from troth_audit import rows, timestamps, tree
from troth_audit.admission import admit
from troth_audit.context import AuditContext
from troth_audit.database import Connection
from troth_audit.pages import PAGE_ENTRIES
from troth_contracts.audit import LedgerRestarted, Restored
from troth_contracts.errors import FailedPrecondition, InvalidArgument, Unavailable
from troth_contracts.ledger import parse_entry
from troth_ledger import rfc3161
from troth_ledger.canonical import canonical
from troth_ledger.chain import Head
from troth_ledger.checkpoints import open_checkpoint
from troth_ledger.exports import check_chain, entries_in, require_checkpoint
from troth_ledger.notes import Unproved
from troth_ledger.timestamps import Dated, checkpoint_of, response_of, timestamps_in
from troth_ledger.wire import AppendRequest, SentDraft

_STREAM_PAGE = 256


async def from_export(audit: AuditContext, export: BinaryIO, note: str) -> Restored:
    """All of the export that its checkpoint covers is imported in one transaction, or none."""
    async with audit.restoring:
        try:
            checkpoint = open_checkpoint(note, audit.signer.keyring.verifiers)
            shared = min(await audit.head(), checkpoint.size)
            chain = await asyncio.to_thread(check_chain, export, {shared, checkpoint.size})
            require_checkpoint(chain, checkpoint)
        except Unproved as error:
            raise InvalidArgument(
                "backup_unproved", f"The backup does not verify. {error} Nothing was imported."
            ) from error
        export.seek(0)
        missing = islice(entries_in(export), shared, checkpoint.size)
        async with audit.database.connection() as connection, connection.transaction():
            if await tree.root(connection, shared) != chain.roots[shared]:
                raise _forked("the backup")
            head = await tree.head_at(connection, shared)
            while page := await asyncio.to_thread(list, islice(missing, PAGE_ENTRIES)):
                await _import(connection, head, page, "the backup")
        return await _outcome(audit, head.position - shared)


async def timestamps_from(audit: AuditContext, file: BinaryIO) -> int:
    """Those of other entries than the ledger's are passed over. Any damage imports none."""
    imported = 0
    async with audit.database.connection() as connection, connection.transaction():
        try:
            for each in timestamps_in(file):
                response = response_of(each)
                time = rfc3161.claimed_time(response, each.checkpoint.encode())
                found = Dated(checkpoint_of(each), time)
                imported += await timestamps.add(connection, found, each.checkpoint, response)
        except Unproved as error:
            raise InvalidArgument(
                "backup_unproved",
                f"A timestamp of the backup is damaged. {error} None was imported.",
            ) from error
    return imported


async def from_stream(audit: AuditContext) -> Restored:
    async with audit.restoring:
        last = (await audit.stream.tip()).position
        async with audit.database.connection() as connection:
            start = await tree.size(connection)
            head = await tree.head_at(connection, start)
            while head.position < last:
                wanted = range(head.position + 1, min(head.position + _STREAM_PAGE, last) + 1)
                page = [body for body in await audit.stream.messages(wanted) if body]
                if len(page) < len(wanted):
                    break
                await _import(connection, head, page, "the stream")
        return await _outcome(audit, head.position - start)


async def start_new_origin(audit: AuditContext, actor: str, reason: str) -> Restored:
    """What the stream still holds is imported first. The rest is recorded as lost."""
    try:
        recovered = await from_stream(audit)
    except FailedPrecondition:  # The stream holds a branch that this database is not on.
        recovered = await _outcome(audit, 0)
    if recovered.behind is None:
        if recovered.imported:
            return recovered
        raise FailedPrecondition(
            "ledger_not_behind", "The database lacks nothing, so the origin stays as it is."
        )
    event = LedgerRestarted(
        restart_id=f"rst_{secrets.token_hex(16)}",
        entries_kept=recovered.head,
        entries_witnessed=audit.guard.witnessed,
        reason=reason,
    )
    id_, data = event.restart_id, msgspec.Raw(canonical(event.document()))
    draft = SentDraft(event.event_type(), event.event_topic(), id_, id_, id_, actor, None, data)
    async with audit.restoring:
        # In this order, a crash between the two leaves the service stopped and nothing forked.
        append = admit("audit", msgspec.json.encode(AppendRequest([draft], {})))
        await audit.writer.commit([append], guarded=False)
        await audit.stream.delete()
        return await _outcome(audit, recovered.imported)


async def _import(connection: Connection, head: Head, bodies: Iterable[bytes], source: str) -> None:
    page = []
    for entry in map(parse_entry, bodies):
        if (entry.position, entry.prevhash) != (head.position + 1, head.hash):
            raise _forked(source)
        tower = head.advance(entry.raw, entry.time)
        described = (entry.id, entry.type, entry.actor, entry.subject, entry.aggregate)
        stamp = (entry.position, entry.time, entry.aggregate_version)
        page.append(rows.Row(*stamp, *described, tower, entry.raw))
    try:
        await rows.insert(connection, page)
    except asyncpg.UniqueViolationError as error:
        raise Unavailable(
            "ledger_moved", "The ledger grew during the import. Run it again."
        ) from error


async def _outcome(audit: AuditContext, imported: int) -> Restored:
    await audit.guard.check()
    return Restored(imported=imported, head=await audit.head(), behind=audit.guard.alarm)


def _forked(source: str) -> FailedPrecondition:
    return FailedPrecondition(
        "ledger_forked",
        f"The database holds entries that {source} does not, so one cannot extend the other. "
        "Restore into an empty database, or use a backup of this ledger.",
    )
