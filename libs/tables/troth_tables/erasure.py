"""Erased entities, and their lists. A list holds keyed hashes, or under release 0.1.0 the keys."""

import base64
import hmac
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from troth_ledger.canonical import canonical
from troth_tables.bind.stored_keys import comparable
from troth_tables.overlap.hashes import Hasher, Hashes
from troth_tables.storage import from_parquet

BLANK = "\0"
"""Begins the key of a blank row, which stands where a row was deleted. No real key begins so."""


@dataclass(frozen=True, eq=False)
class Erased:
    """A set of entities, which can be asked about a key and cannot be listed."""

    plain: frozenset[str] = frozenset()
    hashed: Mapping[bytes, Hashes] = field(default_factory=dict)
    """By the key that they were hashed under."""

    @classmethod
    def of(cls, keys: Iterable[str]) -> "Erased":
        return cls(frozenset(keys))

    @classmethod
    def union(cls, sets: Iterable["Erased"]) -> "Erased":
        each = list(sets)
        hashed = {
            key: np.concatenate([it.hashed[key] for it in each if key in it.hashed])
            for key in {key for it in each for key in it.hashed}
        }
        return cls(frozenset().union(*(it.plain for it in each)), hashed)

    def is_empty(self) -> bool:
        return not (self.plain or self.hashed)


NOBODY = Erased()


def list_key(secret: bytes, project: str) -> bytes:
    """One for all of a project's lists, so that a table is hashed once however many there are."""
    return hmac.digest(secret, b"erasure lists\0" + project.encode(), "sha256")


def hashes_of(keys: pl.Series, key: bytes) -> Hashes:
    """An erasure holds whichever release read the table, and however accents are saved."""
    return Hasher(key).texts(comparable(keys)) if len(keys) else np.empty(0, np.uint64)


def packed_hashes(keys: Iterable[str], key: bytes) -> bytes:
    """Sorted, and 8 little-endian bytes each."""
    return np.unique(hashes_of(pl.Series(list(keys), dtype=pl.String), key)).astype("<u8").tobytes()


def erasure_blob(packed: bytes, key: bytes) -> bytes:
    hashes = base64.b64encode(packed).decode()
    return canonical({"schema_version": 2, "key": key.hex(), "hashes": hashes})


def read_erased(blobs: Iterable[bytes]) -> Erased:
    return Erased.union(map(_listed, blobs))


def _listed(blob: bytes) -> Erased:
    listed = json.loads(blob)
    if listed["schema_version"] == 1:
        return Erased.of(listed["entities"])
    hashes = np.frombuffer(base64.b64decode(listed["hashes"]), "<u8")
    return Erased(hashed={bytes.fromhex(listed["key"]): hashes})


def are_erased(entities: pl.Series, erased: Erased) -> pl.Series:
    if erased.is_empty():
        return entities.is_in([])
    # A stored table is in order of entity, so its runs are its keys, and need no hash table.
    is_in_runs = entities.is_sorted() and not entities.has_nulls()
    distinct = entities.rle().struct["value"] if is_in_runs else entities.drop_nulls().unique()
    found = distinct.str.starts_with(BLANK)
    if erased.plain:
        plain = pl.Series(list(erased.plain), dtype=pl.String)
        found |= comparable(distinct).is_in(comparable(plain).implode())
    for key, hashes in erased.hashed.items():
        found |= pl.Series(hashes_of(distinct, key)).is_in(pl.Series(hashes).implode())
    return entities.is_in(distinct.filter(found).implode())


def drop_erased(frame: pl.DataFrame, erased: Erased) -> tuple[pl.DataFrame, int]:
    """The rows of everyone else, and how many entities were dropped."""
    if erased.is_empty() or "entity" not in frame.columns:
        return frame, 0
    gone = are_erased(frame["entity"], erased)
    return frame.filter(~gone), frame["entity"].filter(gone).n_unique()


def loses_rows(stored: bytes, erased: Erased, earlier: Callable[[], Erased]) -> bool:
    """Whether a stored table holds one of `erased` whom no earlier erasure has left out."""
    if "entity" not in pl.read_parquet_schema(stored):
        return False
    entities = from_parquet(stored, ["entity"])["entity"].unique()
    found = entities.filter(are_erased(entities, erased))
    return not (found.is_empty() or are_erased(found, earlier()).all())
