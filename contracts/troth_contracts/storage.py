"""Deleting the blobs that nothing needs."""

from typing import Literal

from troth_contracts.base import Contract, Fingerprint, Id, Instant
from troth_contracts.events import Event

STORAGE = "storage"
"""The aggregate of all deletions. An append that names a blob conflicts with a new one."""


class DeletionBegun(Event):
    """Some copies of blobs are condemned. They go, unless an entry before this one needs them."""

    kind = "storage.deletion_begun"
    about = "deletion_id"
    shared_aggregate = STORAGE

    deletion_id: Id
    cause: Literal["erasure", "expiry", "gc"]


class GarbageRequest(Contract):
    delete: bool = False


class UnneededBlob(Contract):
    digest: Fingerprint
    size: int
    written_at: Instant
    uploaded_as: tuple[str, ...] = ()
    """Each `PROJECT/NAME` under which it is an upload that nothing rests on."""


class Garbage(Contract):
    """The blobs that nothing needs."""

    deleted: bool
    count: int
    size: int
    items: tuple[UnneededBlob, ...]
    """The largest 10,000."""
