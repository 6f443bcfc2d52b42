"""Keyed hashes of a batch's rows: their order of entry, and what an index keeps of them."""

import hashlib
import hmac

import numpy as np
import polars as pl

from troth_tables.fingerprints import table_fingerprint
from troth_tables.overlap.hashes import Hasher, Hashes, leading_bits, mixed
from troth_tables.studies import KEY_HASH, SALT


def key_hashes(batch: pl.DataFrame, hasher: Hasher) -> Hashes:
    hashes = hasher.texts(batch["entity"])
    if "anchor" in batch:
        hashes = hasher.pairs(hashes, batch["anchor"].to_physical().to_numpy().view(np.uint64))
    return batch[KEY_HASH].fill_null(pl.Series(hashes)).to_numpy() if KEY_HASH in batch else hashes


def value_hashes(cells: pl.DataFrame, keys: Hashes, hasher: Hasher) -> Hashes:
    """Equal for a row that is sent again, even if saving it has changed its last digits."""
    folded = np.zeros(cells.height, np.uint64)
    for column in (cells[name] for name in sorted(cells.columns)):
        if column.dtype == pl.String:
            words = hasher.texts("=" + column.fill_null(""))
        elif column.dtype.is_float():
            words = leading_bits(column.fill_null(np.inf).to_numpy())
        else:
            words = column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy().view(np.uint64)
        folded = mixed(folded + words + np.uint64(1))
    return hasher.pairs(keys, folded)


def in_entry_order(batch: pl.DataFrame, seed: int) -> pl.DataFrame:
    """By a hash of the key under the protocol's seed, so that a file's own order decides nothing.

    The seed is no secret. A sender knows no outcome, and could choose any order by batching.
    """
    hasher = Hasher(hashlib.sha256(f"troth study order {seed}".encode()).digest())
    return batch[np.argsort(key_hashes(batch, hasher))]


def salted(batch: pl.DataFrame, secret: bytes) -> pl.DataFrame:
    digest = hmac.digest(secret, b"study batch\0" + table_fingerprint(batch).encode(), "sha256")
    first_row = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(digest.hex()))
    return batch.with_columns(first_row.alias(SALT))
