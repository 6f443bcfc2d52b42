"""Uploaded files. A file is only bytes until a dataset or a score set binds its columns.

stored ---> expired, or erased
   ^--------------|  uploaded again
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import get_args

from troth_contracts.errors import FailedPrecondition, PermissionDenied
from troth_contracts.events import Event
from troth_contracts.files import FileRecord, FileRemoved, FileUploaded, FileUsed
from troth_domain.collections import Collection, Stamp, new_record, updated
from troth_domain.commands import Caller, Command
from troth_domain.projects import id_in

FileEvent = FileUploaded | FileUsed | FileRemoved


@dataclass(frozen=True)
class UseFile(Command):
    noted_since: datetime
    """A use that was noted since then stands for this one too, which spares the ledger."""


@dataclass(frozen=True)
class UploadFile(UseFile):
    event: FileUploaded


@dataclass(frozen=True)
class RemoveFile(Command):
    event: FileRemoved
    unused_since: datetime | None = None
    """It stays if it has been used since."""


def noting_interval(kept_for: timedelta) -> timedelta:
    """At most one use is noted in this time: an hour, if files are kept for seven days."""
    return kept_for / (7 * 24)


def uploaded(caller: Caller, name: str, digest: str, size: int) -> FileUploaded:
    # The uploader is part of the id, since only they or a steward may bind the file.
    file_id = id_in(caller.project, "fil", [digest, name, caller.subject])
    return FileUploaded(file_id=file_id, name=name, digest=digest, size=size, expires=True)


def upload(command: UploadFile, file: FileRecord | None) -> list[Event]:
    return use(command, file) if file and file.status == "stored" else [command.event]


def use(command: UseFile, file: FileRecord) -> list[Event]:
    check_stored(file)
    return [] if is_used_since(file, command.noted_since) else [FileUsed(file_id=file.file_id)]


def remove(command: RemoveFile, file: FileRecord) -> list[Event]:
    in_use = command.unused_since and is_used_since(file, command.unused_since)
    return [] if in_use or file.status != "stored" else [command.event]


def is_used_since(file: FileRecord, since: datetime) -> bool:
    return file.used_at is not None and file.used_at > since


def check_stored(file: FileRecord) -> None:
    if file.status == "erased":
        raise FailedPrecondition(
            "file_erased",
            f"{file.name} was erased, since it held an erased entity or could not be shown not "
            "to. Upload it again, best without those rows.",
        )
    if file.status == "expired":
        raise FailedPrecondition(
            "file_expired", f"{file.name} has expired, since nothing used it. Upload it again."
        )


def check_bindable(file: FileRecord, caller: Caller) -> None:
    if file.actor != caller.subject and not caller.has("steward"):
        raise PermissionDenied(
            "file_not_yours",
            f"Only its uploader or a steward can bind {file.name}. Upload a file of your own.",
        )
    check_stored(file)


def evolve(file: FileRecord | None, event: FileEvent, stamp: Stamp) -> FileRecord:
    if isinstance(event, FileRemoved):
        return updated(file, event)
    if file is None and isinstance(event, FileUploaded):
        return new_record(FileRecord, event, stamp, used_at=stamp.time if event.expires else None)
    return updated(file, event, status="stored", used_at=stamp.time)


FILES = Collection("file", FileRecord, get_args(FileEvent), evolve, ("name", "status"))
