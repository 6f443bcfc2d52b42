"""Content-addressed blobs. One is durable before `put` returns, and is re-hashed before use.

No store that obstore knows can delete on a condition, and a delete may arrive long after it was
sent. So a copy is condemned before it is deleted, by an empty marker that stays, and nobody comes
to rely on that copy again: the same bytes are then kept under the next generation's key.

The calls block: use them in a worker or a thread.
"""

import hashlib
import io
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import chain, count, islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

import obstore
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import AzureStore, GCSStore, LocalStore, S3Store, from_url

from troth_contracts.errors import DataLoss, FailedPrecondition, TrothError, Unavailable
from troth_contracts.locations import Location
from troth_ledger.atomic_write import atomic_write, sync_folder
from troth_ledger.canonical import fingerprint_bytes
from troth_runtime.scratch import scratch_folder
from troth_runtime.telemetry import metrics

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta
    from obstore.store import ObjectStore

T = TypeVar("T")

RETRY_SECONDS = 20
_CHUNK_BYTES = 1 << 16


Fate = Literal["replaced", "erased", "expired"]

COPY_KEY = re.compile(r"v1/sha256/([0-9a-f]{64})(?:\.([1-9][0-9]*))?")


class Copy(NamedTuple):
    """A blob's bytes under one key."""

    digest: str
    generation: int
    size: int
    written_at: datetime


def blob_key(digest: str, generation: int = 0) -> str:
    return "v1/" + digest.replace(":", "/") + (f".{generation}" if generation else "")


def _marker(digest: str, generation: int, fate: Fate | None = None) -> str:
    """Markers are empty, so that a full disk can still be emptied."""
    return f"condemned/{digest.partition(':')[2]}.{generation}" + (f".{fate}" if fate else "")


class Blobs:
    def __init__(self, url: str) -> None:
        self.url = url
        self.store = from_url(url, mkdir=True) if url.startswith("file:") else remote_store(url)
        store = self.store
        self._folder = Path(store.prefix or "/") if isinstance(store, LocalStore) else None

    def __reduce__(self) -> tuple[type["Blobs"], tuple[str]]:
        return Blobs, (self.url,)

    @property
    def location(self) -> Location | None:
        """Its bucket and prefix, however its URL spells them. A folder has none."""
        store = self.store
        if isinstance(store, AzureStore):
            scheme, bucket = "az", store.config["container_name"]
        elif isinstance(store, S3Store | GCSStore):
            scheme, bucket = "s3" if isinstance(store, S3Store) else "gs", store.config["bucket"]
        else:
            return None
        return Location(scheme, bucket.lower(), PurePosixPath(store.prefix or "").parts)

    def put(self, content: bytes) -> str:
        return self._put(fingerprint_bytes(content), content)

    def put_file(self, path: Path) -> str:
        return self._put(digest_of(path), path)

    def get(self, digest: str) -> bytes:
        if folder := self._folder:
            content = self._from_a_copy(digest, lambda key: (folder / key).read_bytes())
        else:
            buffer = io.BytesIO()
            buffer.writelines(self._read(digest))
            content = buffer.getvalue()  # CPython hands over the buffer, and makes no copy.
        _check(fingerprint_bytes(content), digest)
        return content

    def check(self, digest: str) -> None:
        """In constant memory."""
        found = hashlib.sha256()
        for chunk in self._read(digest):
            found.update(chunk)
        _check("sha256:" + found.hexdigest(), digest)

    def on_disk(self, digest: str, scratch: Path) -> Path:
        """A file that holds the blob, to be read only. If need be it is copied into `scratch`."""
        if self._folder:
            self.check(digest)
            return self._folder / self._from_a_copy(digest, self.store.head)["path"]
        found, path = hashlib.sha256(), scratch / digest.replace(":", "-")
        with path.open("wb") as file:
            for chunk in self._read(digest):
                found.update(chunk)
                file.write(chunk)
        _check("sha256:" + found.hexdigest(), digest)
        return path

    def hold(self, digest: str) -> None:
        """See that it has a copy that is not condemned, before an entry comes to name it."""
        with _storing():
            generation = self._live_generation(digest)
            if generation and not self._head(blob_key(digest, generation)):
                if not self.copies(digest):
                    raise Unavailable("blob_deleted", "A blob was deleted meanwhile. Try again.")
                with scratch_folder() as scratch:
                    self._put(digest, self.on_disk(digest, scratch))

    def copies(self, digest: str) -> list[Copy]:
        with _storing():
            keys = (blob_key(digest, it) for it in range(self._live_generation(digest) + 1))
            return [copy for key in keys if (head := self._head(key)) and (copy := _copy(head))]

    def listing(self) -> Iterator[Copy]:
        """Checkpoints and sign-ins are no blobs, and are not listed."""
        with _storing():
            for found in self.store.list("v1/sha256", chunk_size=1000):
                yield from filter(None, map(_copy, found))

    def condemn(self, copy: Copy, fate: Fate) -> None:
        self._write(_marker(copy.digest, copy.generation, fate), b"")
        self._write(_marker(copy.digest, copy.generation), b"")

    def delete(self, copy: Copy) -> None:
        """Only for a condemned copy that the ledger, after a later entry, does not need."""
        key = blob_key(copy.digest, copy.generation)
        with _storing(), suppress(FileNotFoundError):
            self.store.delete(key)
            if self._folder:
                sync_folder((self._folder / key).parent)

    def clear_drafts(self, before: datetime) -> None:
        """Remove what writers in a folder left when they crashed."""
        with _storing():
            for draft in self._folder.glob("v1/sha256/.*.tmp") if self._folder else ():
                with suppress(FileNotFoundError):
                    if draft.stat().st_mtime < before.timestamp():
                        draft.unlink()

    def probe(self) -> None:
        """Raises `Unavailable` unless the store takes new bytes. It makes the markers' folder."""
        self._write("condemned/probe", os.urandom(_CHUNK_BYTES))

    def _from_a_copy(self, digest: str, read: Callable[[str], T]) -> T:
        with _storing():
            generation = 0
            while True:
                with suppress(FileNotFoundError):
                    return read(blob_key(digest, generation))
                if not self._head(_marker(digest, generation)):
                    raise self._absence(digest, generation - 1)
                generation += 1

    def _absence(self, digest: str, last_condemned: int) -> TrothError:
        if last_condemned < 0:
            return DataLoss(
                "blob_missing", f"The blob {digest} is not in the store. Restore it from a backup."
            )
        if self._head(_marker(digest, last_condemned, "replaced")):
            return Unavailable(
                "blob_replaced",
                f"The blob {digest} was erased, and a table without those rows has taken its "
                "place. Try again. After a restore, import the ledger's later entries first.",
            )
        if self._head(_marker(digest, last_condemned, "erased")):
            return FailedPrecondition("blob_erased", f"The blob {digest} was erased.")
        return FailedPrecondition(
            "blob_expired", f"The blob {digest} has expired, since nothing needed it."
        )

    def _live_generation(self, digest: str) -> int:
        return next(it for it in count() if not self._head(_marker(digest, it)))

    def _head(self, key: str) -> "ObjectMeta | None":
        with suppress(FileNotFoundError):
            return self.store.head(key)
        return None

    def _read(self, digest: str) -> Iterator[memoryview]:
        def begun(key: str) -> Iterator[memoryview]:
            rest = chunks(self.store, key)
            return chain(list(islice(rest, 1)), rest)

        with _storing():
            yield from self._from_a_copy(digest, begun)

    def _put(self, digest: str, content: bytes | Path) -> str:
        """It looks for a marker after writing, and `troth gc` at the time of writing after marking.
        So where the two meet, one of them sees the other."""
        with _storing():
            while True:
                generation = self._live_generation(digest)
                if not self._renew(digest, generation):
                    self._write(blob_key(digest, generation), content)
                if not self._head(_marker(digest, generation)):
                    return digest

    def _renew(self, digest: str, generation: int) -> bool:
        """Whether a folder has the copy already. It then counts as written now."""
        if self._folder:
            with suppress(FileNotFoundError, PermissionError):
                if digest_of(path := self._folder / blob_key(digest, generation)) == digest:
                    os.utime(path)
                    self._sync(path)
                    return True
        return False

    def _write(self, key: str, content: bytes | Path) -> None:
        """obstore would rename an unsynced file into place, perhaps over one that is needed."""
        with _storing(), metrics.BLOB_WRITE_FAILURES.count_exceptions():
            if not self._folder:
                self.store.put(key, content)
                return
            (path := self._folder / key).parent.mkdir(parents=True, exist_ok=True)
            given = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
            with given, atomic_write(path) as file:
                shutil.copyfileobj(given, file, 1 << 20)
            self._sync(path)

    def _sync(self, path: Path) -> None:
        for parent in path.parents:
            if parent.is_relative_to(self._folder or path):
                sync_folder(parent)


def remote_store(url: str) -> "ObjectStore":
    return from_url(url, retry_config={"retry_timeout": timedelta(seconds=RETRY_SECONDS)})


def chunks(
    store: "ObjectStore", key: str, options: "GetOptions | None" = None
) -> Iterator[memoryview]:
    """obstore's timeout covers a whole body, and it resumes one only inside its retry window.
    So a body that broke off is taken up again here, for as long as each try gains bytes."""
    options = options or {}
    result = obstore.get(store, key, options=options)
    size, read = result.meta["size"], 0
    while True:
        start = read
        try:
            for chunk in result.stream(_CHUNK_BYTES):
                read += len(chunk)
                yield memoryview(chunk)
            return
        except BaseError:
            if read == start:
                raise
        if read >= size:
            return
        result = obstore.get(store, key, options={**options, "range": {"offset": read}})


def _copy(found: "ObjectMeta") -> Copy | None:
    if not (key := COPY_KEY.fullmatch(found["path"])):
        return None
    return Copy(f"sha256:{key[1]}", int(key[2] or 0), found["size"], found["last_modified"])


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def _check(found: str, digest: str) -> None:
    if found != digest:
        raise DataLoss(
            "blob_altered",
            f"The stored blob {digest} does not match its fingerprint. Restore it from a backup.",
        )


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise unavailable(error) from error


def unavailable(error: Exception) -> Unavailable:
    """A refusal is never taken for a missing blob, though S3 gives one answer to both."""
    if isinstance(error, PermissionDeniedError | UnauthenticatedError):
        return Unavailable(
            "blobs_forbidden",
            "The blob store refused Troth's credentials. An operator must check them against "
            "deploy/s3-policy.json: without s3:ListBucket, S3 also refuses a key that is missing.",
        )
    return Unavailable("blobs_unavailable", "The blob store failed or is full. Try again.")
