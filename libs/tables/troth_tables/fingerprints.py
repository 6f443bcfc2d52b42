"""Fingerprints of canonical tables, defined over values so that no library's version moves them.

The SHA-256 is over the canonical JSON of `{"schema_version": 1, "rows": n, "columns": {...}}`,
which maps each column's name to its kind and the hex SHA-256 of each of its streams:

- `present`: a byte for each row, 1 or 0.
- `values`: the cells that are present, in row order. An `integer` (a Boolean too) or a `time`
  (microseconds since 1970) is 8 little-endian bytes; a `number` is a little-endian IEEE 754
  double, with -0 as 0; `text` is UTF-8.
- `lengths`, for text alone: each present cell's length in bytes, as 4 little-endian bytes.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

import polars as pl

from troth_ledger.canonical import fingerprint

SCHEMA_VERSION = 1
_ROWS_AT_ONCE = 1 << 17

ColumnDigests = dict[str, dict[str, str]]
"""By name, a column's kind and the hashes of its streams."""


def table_fingerprint(frame: pl.DataFrame) -> str:
    """`frame` is in the canonical row order. The order of its columns does not matter."""
    return fingerprint_of(frame.height, column_digests([frame]))


def fingerprint_of(rows: int, columns: ColumnDigests) -> str:
    return fingerprint({"schema_version": SCHEMA_VERSION, "rows": rows, "columns": columns})


def column_digests(frames: Iterable[pl.DataFrame]) -> ColumnDigests:
    """Of the table that has the rows of one frame after those of another."""
    kinds = {}
    streams: dict[str, dict[str, hashlib._Hash]] = defaultdict(lambda: defaultdict(hashlib.sha256))
    for frame in frames:
        for column in frame:
            kinds[column.name] = _kind(column)
            _hash_into(streams[column.name], column)
    return {
        name: {"kind": kind}
        | {
            stream: streams[name][stream].hexdigest()
            for stream in ("present", "values", *(["lengths"] if kind == "text" else []))
        }
        for name, kind in kinds.items()
    }


def target_set_fingerprint(targets: pl.DataFrame) -> str:
    """Which targets these are, whatever their outcomes."""
    return table_fingerprint(
        targets[[it for it in ("entity", "anchor", "target") if it in targets]]
    )


def _kind(column: pl.Series) -> str:
    if column.dtype == pl.String:
        return "text"
    if column.dtype.is_float():
        return "number"
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return "integer"
    if column.dtype == pl.Datetime("us", "UTC"):
        return "time"
    raise TypeError(f"a canonical table has no column of type {column.dtype}")


def _hash_into(streams: Mapping[str, "hashlib._Hash"], column: pl.Series) -> None:
    kind = _kind(column)
    for start in range(0, len(column), _ROWS_AT_ONCE):
        cells = column.slice(start, _ROWS_AT_ONCE)
        streams["present"].update(cells.is_not_null().to_numpy().tobytes())
        cells = cells.drop_nulls()
        if kind == "text":
            streams["lengths"].update(cells.str.len_bytes().to_numpy().astype("<u4").data)
            streams["values"].update(cells.str.join("").cast(pl.Binary).item())
        elif kind == "number":
            streams["values"].update((cells.to_numpy().astype("<f8") + 0.0).data)
        else:
            streams["values"].update(cells.to_physical().to_numpy().astype("<i8").data)
