"""A file or an in-memory table, on its way to the server."""

import shutil
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeAlias, TypeVar

from troth.client.bound_columns import Bound
from troth.client.calls import Compute, Request, Steps
from troth.client.steps import parse, post
from troth.installation import require_polars
from troth_contracts.errors import InvalidArgument
from troth_contracts.files import FileRecord
from troth_contracts.locations import Location, is_url
from troth_contracts.parts import are_paths, expand, expand_all, is_in_parts, pack
from troth_contracts.refusals import unusable_file

T = TypeVar("T")


class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = (
    str | PathLike[str] | Sequence[str | PathLike[str]] | _Frame | dict[str, Any] | FileRecord
)
"""A file, or a list, folder or glob of parts; a pandas, Polars or Arrow table; a dict of columns;
a file uploaded earlier; or, for a steward, an s3://, gs:// or az:// file or folder."""


def upload(table: TableLike, bound: Bound | None = None) -> Steps[str]:
    """Of a table in memory, only the `bound` columns are sent."""
    return (yield from uploaded(table, bound)).file_id


def is_in_memory(table: TableLike) -> bool:
    return not (isinstance(table, str | PathLike | FileRecord) or are_paths(table))


def uploaded(table: TableLike, bound: Bound | None = None) -> Steps[FileRecord]:
    if isinstance(table, FileRecord):
        return table
    given = list(table) if are_paths(table) else [table]
    if any(map(is_url, given)):
        if not all(map(is_url, given)):
            raise InvalidArgument("invalid_source", "Give a table's parts all as URLs, or none.")
        return (yield from post(FileRecord, "/v1/files/copies", True, urls=given))
    return (yield from sent(table, _send, bound))


def sent(
    table: TableLike, send: Callable[[Path, str], Steps[T]], bound: Bound | None = None
) -> Steps[T]:
    """Make one file of the table, and `send` it with a name that can stand in a message."""

    def named(path: Path, name: str) -> Steps[T]:
        return send(path, "".join(filter(str.isprintable, name))[-200:].strip() or "table")

    if are_paths(table) and len(table) == 1:
        table = table[0]
    if are_paths(table) or (isinstance(table, str | PathLike) and is_in_parts(table)):
        with TemporaryDirectory() as folder:
            archive = Path(folder, "parts.zip")
            yield Compute(lambda: _pack(table, archive))
            return (yield from named(archive, f"{table_name(table)}.parts.zip"))
    if not isinstance(table, str | PathLike):
        require_polars("A table in memory, unlike a file,")
        with TemporaryDirectory() as folder:
            copy = Path(folder, "table.parquet")
            yield Compute(lambda: _write_parquet(table, copy, bound))
            return (yield from named(copy, copy.name))
    path = Path(table).expanduser()
    try:
        source = path.open("rb")
    except OSError as error:
        raise unusable_file(error) from None
    with source:
        if path.is_file():
            return (yield from named(path, path.name))
        # A pipe can be read only once, and a request may have to be repeated.
        with TemporaryDirectory() as folder, Path(folder, "piped").open("wb", 0) as spool:
            yield Compute(lambda: shutil.copyfileobj(source, spool))
            return (yield from named(Path(spool.name), path.name))


def table_name(table: TableLike) -> str:
    """A file's name without its suffixes, or the name of the folder that holds a table's parts."""
    if are_paths(table):
        table = table[0]
    if isinstance(table, FileRecord):
        path = Path(table.name)
    elif not isinstance(table, str | PathLike):
        raise InvalidArgument("name_required", "Give a `name` for a table that is not a file.")
    elif is_url(table):
        at = Location.of(str(table))
        path = Path((at.bucket, *at.steps)[-1])
    elif is_in_parts(path := Path(table).expanduser()):
        folder = next(it for it in (path, *path.parents) if it.is_dir())
        path = Path(f"{folder.resolve().stem or 'table'}.parts")
    compressed = path.suffix.lower() in (".gz", ".zst", ".bz2", ".xz", ".zip")
    return (Path(path.stem) if compressed else path).stem


def _pack(source: Any, archive: Path) -> None:
    try:
        pack(expand_all(source) if are_paths(source) else expand(source), archive)
    except OSError as error:
        raise unusable_file(error) from None


def _send(path: Path, name: str) -> Steps[FileRecord]:
    return parse(FileRecord, (yield Request("POST", "/v1/files", {"name": name}, upload=path)))


def _write_parquet(table: object, path: Path, bound: Bound | None) -> None:
    from troth_tables.read.typed_sources import to_polars

    cells = to_polars(table, "The table")
    cells = bound.of(cells, path.name) if bound else cells
    cells.write_parquet(path, compression="lz4", statistics=False)
