"""A large file on disk, as pieces that are read one at a time.

An archive is cut between its parts, and Parquet between its row groups. Text is never cut, since
how to read a column is decided from all of it.
"""

import shutil
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from troth_tables.read.harnesses import is_inspect_archive
from troth_tables.read.limits import Limits
from troth_tables.read.options import Options
from troth_tables.read.parts import Part, join_parts
from troth_tables.read.reader import read_parts, read_table
from troth_tables.read.table import Table
from troth_tables.read.unpacking import ZIP, archive_members, refusing_damage

PIECE_BYTES = 16_000_000
"""A smaller file is read whole, and smaller parts are read together."""
PIECE_ROWS = 1_000_000
_PARQUET = b"PAR1"
_T = TypeVar("_T")


@dataclass(frozen=True)
class Piece:
    """Some `parts` of the archive at `path`, or some `row_groups` of the Parquet file there, which
    may have been a part. With neither, it is the whole file."""

    path: Path
    name: str
    parts: Sequence[str] = ()
    row_groups: Sequence[int] = ()

    def read(self, options: Options) -> Table | None:
        """None if it has no rows."""
        limits = Limits.from_environment()
        if self.row_groups:
            from troth_tables.read.parquet import read_row_groups

            name = " of ".join([*self.parts, self.name])
            table = read_row_groups(self.path, self.row_groups, name, options, limits)
            if self.parts:
                return join_parts(self.name, [Part(self.parts[0], "Parquet", 0, table)], limits)
            return table if table.height else None
        if not self.parts:
            return read_table(self.path.read_bytes, name=self.name, options=options)
        with zipfile.ZipFile(self.path) as archive:
            members = archive_members(archive, self.name, limits) or {}
            return read_parts({it: members[it] for it in self.parts}, self.name, options, limits)


def pieces_of(path: Path, name: str, scratch: Path) -> list[Piece]:
    """Large Parquet parts are unpacked into the folder `scratch`."""
    with path.open("rb") as file:
        head = file.read(64)
    pieces: list[Piece] = []
    if head.startswith(_PARQUET):
        pieces = [Piece(path, name, (), groups) for groups in _row_groups(path, name)]
    elif head.startswith(ZIP) and not is_inspect_archive(head, name):
        with refusing_damage(name, "zip"):
            archive = zipfile.ZipFile(path)
        with archive:
            pieces = list(_of_archive(archive, path, name, scratch))
    return pieces or [Piece(path, name)]


def _of_archive(archive: zipfile.ZipFile, path: Path, name: str, scratch: Path) -> Iterator[Piece]:
    limits, sizes = Limits.from_environment(), {}
    members = archive_members(archive, name, limits) or {}
    limits.check_parts(name, len(members))
    for part in members:
        size = archive.getinfo(part).file_size
        with refusing_damage(name, "zip"), archive.open(part) as content:
            if size <= PIECE_BYTES or content.read(len(_PARQUET)) != _PARQUET:
                sizes[part] = size
                continue
            with (unpacked := scratch / f"{uuid4()}.parquet").open("wb") as file:
                file.write(_PARQUET)
                shutil.copyfileobj(content, file, 1 << 20)
        for groups in _row_groups(unpacked, f"{part} of {name}"):
            yield Piece(unpacked, name, [part], groups)
    for parts in _batched(sizes, PIECE_BYTES):
        yield Piece(path, name, parts)


def _row_groups(path: Path, name: str) -> Iterator[list[int]]:
    import pyarrow.parquet

    with refusing_damage(name, "Parquet"):
        footer = pyarrow.parquet.read_metadata(path)
    rows = {at: footer.row_group(at).num_rows for at in range(footer.num_row_groups)}
    return _batched(rows, PIECE_ROWS)


def _batched(sizes: dict[_T, int], most: int) -> Iterator[list[_T]]:
    """Neighbours whose sizes add up to at most `most`. A larger item is alone."""
    batch: list[_T] = []
    total = 0
    for item, size in sizes.items():
        if batch and total + size > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
