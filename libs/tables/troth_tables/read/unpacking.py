"""Compressed files, known by their first bytes, and inflated no further than the limit."""

import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING, Any

from troth_contracts.errors import InvalidArgument, TrothError
from troth_tables.read.limits import Limits

if TYPE_CHECKING:
    import zipfile

ZIP = b"PK\x03\x04"
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd)"
)
_MOST_LAYERS = 3


def cause_of(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Decoders have no common exception, and those in Rust report some damage as a panic."""
    try:
        yield
    except (TrothError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise InvalidArgument(
            "damaged_file",
            f"{name} is not a readable {kind} file ({cause_of(error)}). "
            "It may be cut short: save it again.",
        ) from error


def unpack(data: bytes, name: str, limits: Limits) -> bytes:
    """What a compressed stream holds. A zip archive has members, and comes back as it is."""
    size = len(data)
    for _ in range(_MOST_LAYERS + 1):
        packed = _PACKED.match(data)
        if packed is None:
            return data
        kind, source, inflated = str(packed.lastgroup), io.BytesIO(data), io.BytesIO()
        with refusing_damage(name, kind), _open(kind, source) as stream:
            while block := stream.read(1 << 20):
                inflated.write(block)
                limits.check_bytes(name, inflated.tell())
                # Against the share that has been read, so that padding at the end buys nothing.
                limits.check_inflation(name, size * source.tell() // len(data), inflated.tell())
        data = inflated.getvalue()
    raise InvalidArgument(
        "unsupported_format", f"{name} is compressed more than {_MOST_LAYERS} times. Unpack it."
    )


def _open(kind: str, source: IO[bytes]) -> Any:
    if kind == "xz":
        import lzma

        return lzma.LZMAFile(source)
    if kind == "gzip":
        import gzip

        return gzip.GzipFile(fileobj=source)
    if kind == "bz2":
        import bz2

        return bz2.BZ2File(source)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return zstd.ZstdFile(source)


def zip_members(data: bytes, name: str, limits: Limits) -> dict[str, Callable[[], bytes]] | None:
    """How to fetch each part in a zip archive, by path. None for a workbook, which is one too."""
    import zipfile

    with refusing_damage(name, "zip"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    check_members(name, archive.infolist(), limits)
    return archive_members(archive, name, limits)


def archive_members(
    archive: "zipfile.ZipFile", name: str, limits: Limits
) -> dict[str, Callable[[], bytes]] | None:
    """As `zip_members`, for an archive that may be too large to be read at once."""
    from troth_contracts.parts import is_part, refuse_versioned

    _check_inflation(name, archive.infolist(), limits)
    if "xl/workbook.xml" in archive.namelist():
        return None

    def fetch(member: "zipfile.ZipInfo") -> bytes:
        with refusing_damage(name, "zip"), archive.open(member) as stream:
            return drain(stream, name, limits)

    files = {it.filename: it for it in archive.infolist() if not it.filename.endswith("/")}
    refuse_versioned(name, [PurePosixPath(path) for path in files])
    paths = [path for path in files if is_part(PurePosixPath(path))] or list(files)[:1]
    return {path: partial(fetch, files[path]) for path in sorted(paths, key=PurePosixPath)}


def check_members(name: str, members: Sequence[Any], limits: Limits) -> None:
    """`zipfile` reads no more of a member than the size that the archive states."""
    limits.check_bytes(name, sum(member.file_size for member in members))
    _check_inflation(name, members, limits)


def _check_inflation(name: str, members: Sequence[Any], limits: Limits) -> None:
    inflated = sum(member.file_size for member in members)
    limits.check_inflation(name, sum(member.compress_size for member in members), inflated)


def drain(stream: IO[bytes], name: str, limits: Limits) -> bytes:
    inflated = io.BytesIO()
    while block := stream.read(1 << 20):
        inflated.write(block)
        limits.check_bytes(name, inflated.tell())
    return inflated.getvalue()
