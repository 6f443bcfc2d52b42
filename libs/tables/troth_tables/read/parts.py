"""One table from the parts that Spark, Dask, BigQuery and their like write.

The parts may lie at any depth. They must have the same format and columns (`parts_differ`).
Names that start with `_` or `.` are skipped, and a folder such as `region=eu` gives a column. Delta
Lake and Hudi folders are refused, since they hold earlier versions too.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import PurePosixPath
from urllib.parse import unquote

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.names import listed, quoted
from troth_tables.read.cells import as_text
from troth_tables.read.harness_table import HarnessTable
from troth_tables.read.limits import Limits, refuse_sparse
from troth_tables.read.table import Origin, Table

_SUFFIXES = re.compile(r"\.[A-Za-z]+(\.(gz|zst|bz2|xz|zip))?$")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    path: str
    format: str
    size: int
    table: Table

    @property
    def partitions(self) -> dict[str, str | None]:
        """The values that folders such as `region=eu/` give to every row."""
        pairs = (it.split("=", 1) for it in PurePosixPath(self.path).parts[:-1] if "=" in it)
        return {unquote(key): None if it == _NO_PARTITION else unquote(it) for key, it in pairs}


@dataclass(frozen=True)
class _InParts(Origin):
    parts: tuple[Part, ...] = ()

    def place(self, record: int) -> str:
        starts = [0, *accumulate(part.table.height for part in self.parts)]
        at = bisect_right(starts, record) - 1
        return f"{self.parts[at].table.place(record - starts[at])} of {self.parts[at].path}"


def source_of_each_row(table: Table) -> pl.Series | None:
    """A short name for the file that each row came from, or None if the table is not in parts.

    It is the folder's name where that tells files apart, as it does for lm-evaluation-harness.
    """
    if not isinstance(table.origin, _InParts):
        return None
    parts = table.origin.parts
    paths = [PurePosixPath(part.path) for part in parts]
    by_folder = len({path.name for path in paths}) == 1 or all(
        path.name.startswith("samples_") for path in paths
    )
    names = [
        str(path.parent) if by_folder and path.parent.name else _SUFFIXES.sub("", str(path))
        for path in paths
    ]
    ends = pl.Series(accumulate(part.table.height for part in parts))
    return pl.Series(names).gather(ends.search_sorted(pl.Series(table.records), "right"))


def join_parts(name: str, found: Iterable[Part], limits: Limits) -> Table | None:
    """The rows of every part, or None if there are none. Empty parts are usual, and skipped."""
    parts: list[Part] = []
    rows = size = 0
    for part in found:
        rows, size = rows + part.table.height, size + part.size
        limits.check_bytes(name, size)
        limits.check_shape(name, rows, len(part.table.headers))
        if part.table.height:
            parts.append(part)
            require_alike(name, parts[0], part)
    if not parts:
        return None
    pieces = [_columns(part) for part in parts]
    headers = list(dict.fromkeys(header for columns in pieces for header in columns))
    if parts[0].format == "JSON":
        refuse_sparse(name, rows, len(headers), size)
    columns = [
        _joined(
            [
                it[header] if header in it else _nulls(part)
                for part, it in zip(parts, pieces, strict=True)
            ]
        )
        for header in headers
    ]
    whole = parts[0].table
    if isinstance(whole, HarnessTable):
        said = ((it.path, it.table.notes) for it in parts if isinstance(it.table, HarnessTable))
        whole = replace(whole, notes=tuple(f"{path}: {it}" for path, notes in said for it in notes))
    return replace(
        whole,
        name=name,
        headers=[header for header, _ in headers],
        cells=pl.DataFrame({str(position): cells for position, cells in enumerate(columns)}),
        records=range(rows),
        origin=_InParts(parts=tuple(parts)),
        objects=frozenset().union(*(part.table.objects for part in parts)),
        packed=sum(part.table.packed or 0 for part in parts) or None,
        unreadable={key: why for part in parts for key, why in part.table.unreadable.items()},
    )


def likeness(table: Table) -> Part | None:
    """The first of a table's parts without its rows, to compare parts that are read apart."""
    if not isinstance(table.origin, _InParts):
        return None
    part = table.origin.parts[0]
    own = part.table
    return replace(
        part,
        table=Table(
            own.name, own.headers, pl.DataFrame(), range(0), Origin(), own.options, own.delimiter
        ),
    )


def require_alike(name: str, one: Part, other: Part) -> None:
    """Two different tables in one folder must not pass for one. JSON leaves out null fields."""
    ours, theirs = set(one.table.headers), set(other.table.headers)
    if (one.format, one.table.delimiter) != (other.format, other.table.delimiter):
        difference = "are in different formats"
    elif ours != theirs and (one.format != "JSON" or ours.isdisjoint(theirs)):
        difference = f"do not both have the columns {listed(sorted(ours ^ theirs), 5)}"
    elif one.partitions.keys() != other.partitions.keys():
        difference = "are not partitioned alike"
    else:
        return
    raise InvalidArgument(
        "parts_differ",
        f"{name} is not one table: {quoted(one.path)} and {quoted(other.path)} {difference}. "
        "Give each part the same header, or choose the parts with a glob such as 'folder/*.csv'.",
    )


def _columns(part: Part) -> dict[tuple[str, int], pl.Series]:
    """Each column by its header and repeat, and one for each partition."""
    columns: dict[tuple[str, int], pl.Series] = {}
    repeats: dict[str, int] = {}
    for header, cells in zip(part.table.headers, part.table.cells, strict=True):
        repeats[header] = repeats.get(header, -1) + 1
        columns[header, repeats[header]] = cells
    for key, cell in part.partitions.items():
        if not part.table.has(key):
            columns[key, 0] = pl.repeat(cell, part.table.height, dtype=pl.String, eager=True)
    return columns


def _nulls(part: Part) -> pl.Series:
    return pl.repeat(None, part.table.height, eager=True)


def _joined(pieces: list[pl.Series]) -> pl.Series:
    """A supertype could round keys or widen a float32, so unlike types are joined as text."""
    kinds = {piece.dtype for piece in pieces} - {pl.Null()}
    families = {(type(kind), getattr(kind, "time_zone", None)) for kind in kinds}
    if len(kinds) > 1 and not (
        len(families) == 1 and all(it.is_temporal() or it.is_nested() for it in kinds)
    ):
        pieces = [_text_or_whole(piece) for piece in pieces]
    try:
        return pl.concat(
            [piece.to_frame("") for piece in pieces], how="vertical_relaxed"
        ).to_series()
    except pl.exceptions.PolarsError:
        return pl.concat(
            [pl.Series([str(it) for it in piece], dtype=pl.String) for piece in pieces]
        )


def _text_or_whole(cells: pl.Series) -> pl.Series:
    text = as_text(cells)
    return cells if text is None else text
