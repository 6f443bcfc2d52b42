"""Pinning snapshots of event files."""

from datetime import UTC, datetime

from troth_contracts.event_data import SnapshotRecord, SnapshotRequest
from troth_domain import snapshots
from troth_domain.commands import Caller
from troth_domain.snapshots import SNAPSHOTS, PinSnapshot
from troth_protocol_registry import snapshot_work
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.handlers.files import use_file
from troth_runtime.commands import finder


async def pin_snapshot(
    context: RegistryContext, caller: Caller, request: SnapshotRequest
) -> SnapshotRecord:
    runtime = context.runtime
    records = await runtime.current()
    found = [await use_file(runtime, records, file_id, caller) for file_id in request.file_ids]
    # The same bytes under two names are one file, or each of its events would count twice.
    files = list({file.digest: file for file in found}.values())
    stored = await context.workers.run(
        snapshot_work.store_snapshot,
        runtime.blobs,
        files,
        request,
        datetime.now(UTC),
        runtime.settings.partition_rows,
    )
    command = PinSnapshot(caller, snapshots.pinned(request, files, stored, caller.project))
    snapshot_id = command.event.snapshot_id
    done = await runtime.execute(command, snapshots.pin, finder(SNAPSHOTS, snapshot_id))
    return await runtime.get(SNAPSHOTS, snapshot_id, at=done.position)
