"""Canonical tables as Parquet blobs. These bytes vary with Polars' version; fingerprints do not."""

import io
from collections.abc import Sequence

import polars as pl

from troth_contracts.errors import FailedPrecondition

_VERSION_KEY = "troth.schema_version"
SCHEMA_VERSION = 1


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


def from_parquet(data: bytes, columns: Sequence[str] | None = None) -> pl.DataFrame:
    if int(pl.read_parquet_metadata(io.BytesIO(data)).get(_VERSION_KEY, 1)) > SCHEMA_VERSION:
        raise FailedPrecondition(
            "newer_format", "A newer release of Troth stored this table. Upgrade to read it."
        )
    return pl.read_parquet(data, columns=None if columns is None else list(columns))
