"""Noting that a file is uploaded or bound, which puts off its expiry."""

from datetime import UTC, datetime, timedelta

from troth_contracts.files import FileRecord, FileUploaded
from troth_domain import files
from troth_domain.commands import Caller
from troth_domain.files import FILES, UploadFile, UseFile
from troth_records.loading import bindable_file
from troth_runtime.commands import finder, loader
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime


async def record_upload(runtime: Runtime, caller: Caller, event: FileUploaded) -> FileRecord:
    command = UploadFile(caller, _noted_since(runtime), event)
    done = await runtime.execute(command, files.upload, finder(FILES, event.file_id))
    return await runtime.get(FILES, event.file_id, at=done.position)


async def use_file(
    runtime: Runtime, records: ReadModel, file_id: str, caller: Caller
) -> FileRecord:
    """The file, if the caller may bind it."""
    file = await bindable_file(records, file_id, caller)
    if files.use(command := UseFile(caller, _noted_since(runtime)), file):
        await runtime.execute(command, files.use, loader(FILES, file_id))
    return file


def _noted_since(runtime: Runtime) -> datetime:
    return datetime.now(UTC) - files.noting_interval(timedelta(days=runtime.settings.upload_days))
