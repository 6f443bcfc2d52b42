"""Canonical tables as Parquet blobs. These bytes vary with Polars' version; fingerprints do not."""

import io
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from troth_contracts.errors import FailedPrecondition

_VERSION_KEY = "troth.schema_version"
SCHEMA_VERSION = 1

Columns = Sequence[str] | pl.Expr | None
"""Names, a selection, or None for all."""


def to_parquet(frame: pl.DataFrame) -> bytes:
    blob = io.BytesIO()
    frame.write_parquet(
        blob,
        compression="zstd",
        compression_level=1,
        statistics=False,
        metadata={_VERSION_KEY: str(SCHEMA_VERSION)},
    )
    return blob.getvalue()


def write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """One table that need not fit in memory, from at least one frame."""
    from pyarrow.parquet import ParquetWriter

    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first = next(tables)
    schema = first.schema.with_metadata({_VERSION_KEY: str(SCHEMA_VERSION)})
    with ParquetWriter(path, schema, compression="zstd", write_statistics=False) as file:
        for table in chain([first], tables):
            file.write_table(table)


def from_parquet(data: bytes, columns: Columns = None) -> pl.DataFrame:
    if int(pl.read_parquet_metadata(io.BytesIO(data)).get(_VERSION_KEY, 1)) > SCHEMA_VERSION:
        raise FailedPrecondition(
            "newer_format", "A newer release of Troth stored this table. Upgrade to read it."
        )
    if isinstance(columns, pl.Expr):
        return pl.scan_parquet(data).select(columns).collect()
    return pl.read_parquet(data, columns=None if columns is None else list(columns))
