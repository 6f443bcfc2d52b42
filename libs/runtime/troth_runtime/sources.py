"""Copying users' files out of object storage, from where an administrator allows it.

The calls block: use them in a worker or a thread.
"""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING

import obstore
from obstore.exceptions import (
    BaseError,
    InvalidPathError,
    PermissionDeniedError,
    PreconditionError,
    UnauthenticatedError,
)

from troth_contracts.errors import (
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    Unavailable,
)
from troth_contracts.locations import Location
from troth_contracts.parts import is_part, member_for, refuse_versioned, too_many_parts
from troth_runtime.blobs import COPY_KEY, Blobs, chunks, remote_store

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta
    from obstore.store import ObjectStore

_BLOB_KEY = re.compile(f"(^|/){COPY_KEY.pattern}$")


def check_allowed(source: Location, allowed: Sequence[Location], blobs: Blobs) -> None:
    """It makes no request, so a refusal tells nothing of what is stored."""
    if not any(prefix.holds(source) for prefix in allowed):
        known = f"It may read {', '.join(map(str, allowed)) or 'no prefix'}."
        raise PermissionDenied(
            "source_not_allowed",
            f"This project may not read {source}. {known} "
            "Upload the file, or ask an admin to add its prefix to TROTH_SOURCES.",
        )
    own = blobs.location
    if (own and (own.holds(source) or source.holds(own))) or _BLOB_KEY.search(source.key):
        raise _in_blob_store(source)


def _in_blob_store(source: Location) -> PermissionDenied:
    return PermissionDenied(
        "source_in_blob_store",
        f"{source} is in Troth's own blob store, or holds it. Give a file or folder outside it.",
    )


@dataclass(frozen=True)
class SourceFile:
    """One object, as it was when it was listed."""

    store: "ObjectStore"
    location: Location
    size: int
    e_tag: str | None

    def copy_to(self, target: IO[bytes]) -> None:
        left = self.size
        with_tag: GetOptions = {"if_match": self.e_tag} if self.e_tag else {}
        for chunk in _refusing(self.location, chunks(self.store, self.location.key, with_tag)):
            if (left := left - len(chunk)) < 0:
                break
            target.write(chunk)
        if left:
            raise _changed(self.location)


def files_at(source: Location, most: int) -> list[SourceFile]:
    """The file at `source`, or else the parts in that folder. It lists no more than `most`."""
    with _refusals(source):
        store = remote_store(f"{source.scheme}://{source.bucket}")

        def file(meta: "ObjectMeta") -> SourceFile:
            at = source._replace(steps=tuple(meta["path"].split("/")))
            return SourceFile(store, at, meta["size"], meta["e_tag"])

        with suppress(FileNotFoundError):
            # Some stores keep a folder as an empty object.
            if source.steps and (meta := obstore.head(store, source.key))["size"]:
                return [file(meta)]
        listed = (it for page in obstore.list(store, source.key or None) for it in page)
        found = [file(meta) for meta in islice(listed, 4 * most)]
        unlisted = next(listed, None)
    # Another name for the same bucket would pass `check_allowed`.
    if any(_BLOB_KEY.search(it.location.key) for it in found):
        raise _in_blob_store(source)
    inside = [it for it in found if source.holds(it.location)]
    names = [PurePosixPath(*it.location.steps[len(source.steps) :]) for it in inside]
    refuse_versioned(str(source), names)
    parts = [it for it, name in zip(inside, names, strict=True) if it.size and is_part(name)]
    if unlisted or len(parts) > most:
        raise too_many_parts(str(source), most)
    if not parts:
        raise _not_found(source)
    return parts


def pack(files: Sequence[SourceFile], folder: Sequence[str], target: IO[bytes]) -> None:
    """Write the archive that uploading these parts of a `folder` would have sent."""
    by_name = {PurePosixPath(*it.location.steps[len(folder) :]): it for it in files}
    with zipfile.ZipFile(target, "w") as archive:
        for name, file in sorted(by_name.items()):
            with archive.open(member_for(name.as_posix()), "w", force_zip64=True) as packed:
                file.copy_to(packed)


def common_folder(sources: Sequence[Location], files: Sequence[SourceFile]) -> Sequence[str]:
    """The steps above every source, and above every file."""
    keys = [it.steps for it in sources] + [it.location.steps[:-1] for it in files]
    shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*keys, strict=False))
    return [steps[0] for steps in shared]


def _refusing(source: Location, read: Iterator[memoryview]) -> Iterator[memoryview]:
    """A failure to write is the caller's, and is not blamed on the source."""
    with _refusals(source):
        yield from read


@contextmanager
def _refusals(source: Location) -> Iterator[None]:
    """The store's own message is left out, since it can name its endpoint and its credentials."""
    try:
        yield
    except FileNotFoundError:
        raise _not_found(source) from None
    except PreconditionError:
        raise _changed(source) from None
    except InvalidPathError:
        raise InvalidArgument(
            "invalid_source", f"{source} holds a key with .. or // in it. Rename that file."
        ) from None
    except (PermissionDeniedError, UnauthenticatedError):
        raise PermissionDenied(
            "source_forbidden",
            f"The store refused Troth's credentials for {source}. Ask an admin to let the "
            "protocol registry list and get it.",
        ) from None
    except (BaseError, OSError) as error:
        raise Unavailable(
            "source_unavailable",
            f"{source} could not be read. Check that its bucket exists and that the protocol "
            "registry has credentials to list it, and try again.",
        ) from error


def _not_found(source: Location) -> NotFound:
    return NotFound("source_not_found", f"No file or folder of data is at {source}. Check the key.")


def _changed(source: Location) -> FailedPrecondition:
    return FailedPrecondition(
        "source_changed",
        f"{source} changed while it was copied, so nothing was kept. Try again when it is whole.",
    )
