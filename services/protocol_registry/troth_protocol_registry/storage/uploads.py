"""Uploads that expire, and `troth gc`."""

import asyncio
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import chain
from typing import Literal

from troth_contracts.files import FileRecord, FileRemoved
from troth_contracts.storage import Garbage, UnneededBlob
from troth_domain import files
from troth_domain.blob_fields import Use
from troth_domain.commands import Caller
from troth_domain.files import FILES, RemoveFile
from troth_protocol_registry.storage.deleting import Deleter
from troth_runtime.commands import loader
from troth_runtime.runtime import Runtime

GRACE = timedelta(days=7)
"""A blob is written before the entry that names it."""
_MOST_LISTED = 10_000


async def remove(
    runtime: Runtime,
    file: FileRecord,
    status: Literal["erased", "expired"],
    unused_since: datetime | None = None,
    subject: str | None = None,
) -> bool:
    """Whether it is removed now. `subject` is whoever asked, if anyone did."""
    caller = (
        Caller(subject, "admin", file.project) if subject else runtime.within(file.project).caller
    )
    event = FileRemoved(file_id=file.file_id, digest=file.digest, status=status)
    command = RemoveFile(caller, event, unused_since)
    done = await runtime.execute(command, files.remove, loader(FILES, file.file_id))
    return bool(done.events) or done.state.status != "stored"


async def expire(runtime: Runtime, deleter: Deleter) -> None:
    kept_for = timedelta(days=runtime.settings.upload_days)
    since = await runtime.now() - kept_for - files.noting_interval(kept_for)
    due = [it for it in await _unused(runtime, since) if it.expires]
    for file in await _without_pinned(deleter, due) if due else ():
        await remove(runtime, file, "expired", since)


async def collect(runtime: Runtime, deleter: Deleter, caller: Caller, delete: bool) -> Garbage:
    now = await runtime.now()
    before, kept_for = now - GRACE, max(GRACE, timedelta(days=runtime.settings.upload_days))
    since = now - kept_for - files.noting_interval(kept_for)
    copies = await asyncio.to_thread(lambda: list(runtime.blobs.listing()))
    unused = await _without_pinned(deleter, await _unused(runtime, since))
    ids = {file.file_id for file in unused}
    needed = await deleter.needed(lambda holding: holding.record_id not in ids)
    needed |= {copy.digest for copy in copies if copy.written_at >= before}
    copies = [copy for copy in copies if copy.digest not in needed]
    uploads = defaultdict(list)
    for file in unused:
        uploads[file.digest].append(file)
    if delete:
        digests = {copy.digest for copy in copies}
        for file in (file for digest in digests for file in uploads[digest]):
            await remove(runtime, file, "expired", since, caller.subject)
        await deleter.delete(dict.fromkeys(digests, "expired"), "gc", before)
        # Some may have been spared, and a sweeper may have been first to delete an upload.
        left = await asyncio.to_thread(lambda: set(chain(*map(runtime.blobs.copies, digests))))
        kept = {(copy.digest, copy.generation) for copy in left}
        copies = [copy for copy in copies if (copy.digest, copy.generation) not in kept]
    items = [
        UnneededBlob(
            digest=copy.digest,
            size=copy.size,
            written_at=copy.written_at,
            uploaded_as=tuple(sorted({f"{it.project}/{it.name}" for it in uploads[copy.digest]})),
        )
        for copy in sorted(copies, key=lambda copy: -copy.size)[:_MOST_LISTED]
    ]
    size = sum(copy.size for copy in copies)
    return Garbage(deleted=delete, count=len(copies), size=size, items=tuple(items))


async def _unused(runtime: Runtime, since: datetime) -> list[FileRecord]:
    stored = await (await runtime.current()).everywhere().list(FILES, status="stored")
    return [file for file in stored if not files.is_used_since(file, since)]


async def _without_pinned(deleter: Deleter, uploads: list[FileRecord]) -> list[FileRecord]:
    held = (await deleter.holdings()).held.values()
    pinned = {(it.project, it.blob) for it in held if it.use is Use.PINNED}
    return [file for file in uploads if (file.project, file.digest) not in pinned]
