"""Content-addressed blobs. One is durable before `put` returns, and is re-hashed before use.

The calls block: use them in a worker or a thread.
"""

import hashlib
import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import AzureStore, GCSStore, LocalStore, S3Store, from_url

from troth_contracts.errors import DataLoss, Unavailable
from troth_contracts.locations import Location
from troth_ledger.atomic_write import atomic_write, sync_folder
from troth_ledger.canonical import fingerprint_bytes

if TYPE_CHECKING:
    from obstore import GetOptions
    from obstore.store import ObjectStore

RETRY_SECONDS = 20
_CHUNK_BYTES = 1 << 16


def blob_key(digest: str) -> str:
    return "v1/" + digest.replace(":", "/")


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
        with _reading(digest):
            if self._folder:
                content = (self._folder / blob_key(digest)).read_bytes()
            else:
                buffer = io.BytesIO()
                buffer.writelines(chunks(self.store, blob_key(digest)))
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
            return self._folder / blob_key(digest)
        found, path = hashlib.sha256(), scratch / digest.replace(":", "-")
        with path.open("wb") as file:
            for chunk in self._read(digest):
                found.update(chunk)
                file.write(chunk)
        _check("sha256:" + found.hexdigest(), digest)
        return path

    def _read(self, digest: str) -> Iterator[memoryview]:
        with _reading(digest):
            yield from chunks(self.store, blob_key(digest))

    def _put(self, digest: str, content: bytes | Path) -> str:
        try:
            if self._folder:
                _put_in_folder(self._folder, digest, content)
            else:
                obstore.put(self.store, blob_key(digest), content)
        except (BaseError, OSError) as error:
            raise unavailable(error) from error
        return digest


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


def _put_in_folder(folder: Path, digest: str, content: bytes | Path) -> None:
    """obstore would rename an unsynced file into place, perhaps over one that an event names."""
    path = folder / blob_key(digest)
    if not (path.exists() and digest_of(path) == digest):
        path.parent.mkdir(parents=True, exist_ok=True)
        given = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
        with given, atomic_write(path) as file:
            shutil.copyfileobj(given, file, 1 << 20)
    for parent in path.parents[:3]:
        sync_folder(parent)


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
def _reading(digest: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise DataLoss(
            "blob_missing", f"The blob {digest} is not in the store. Restore it from a backup."
        ) from error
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
