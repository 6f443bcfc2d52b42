"""What overlap detection keeps of a table: hashed keys, outcomes and splits."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from troth_contracts.errors import FailedPrecondition
from troth_tables.bind.datasets import SPLITS
from troth_tables.overlap.hashes import Hasher, Hashes
from troth_tables.roles import Role

SCHEMA_VERSION = 1
TEST = SPLITS.index("test")
NO_KEY = 0
"""In place of a hash, for a row that has no score."""

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Outcomes = NDArray[Any]
"""Classes as int16 with -1 for unknown, or numbers as float64 with NaN for unknown."""


def known(outcomes: Outcomes) -> Mask:
    return np.asarray(~np.isnan(outcomes) if outcomes.dtype.kind == "f" else outcomes >= 0)


@dataclass(frozen=True, eq=False)
class Sketch:
    """Every array has one item for each row of the dataset, in its order."""

    key_id: str
    splits: NDArray[np.uint8]
    """Indices into `SPLITS`."""
    ids: list[Hashes]
    """The keys. For a dataset's ids: the entity, the target id if there is one, and the entity's
    plainest spelling if it has another. Any of them may be another table's entity."""
    timed_ids: list[Hashes]
    """The same, each with its anchor. Empty for a dataset without anchors."""
    outcomes: list[Outcomes]

    def also_under(self, other: Self) -> Self:
        """The same rows, with the keys that `other` has for them as well."""
        return replace(self, ids=self.ids + other.ids, timed_ids=self.timed_ids + other.timed_ids)

    def to_bytes(self) -> bytes:
        """A line of JSON that lists the arrays, then their little-endian bytes."""
        groups = (self.ids, self.timed_ids, self.outcomes, [self.splits])
        arrays = [[it.astype(it.dtype.newbyteorder("<"), copy=False) for it in of] for of in groups]
        header = {
            "schema_version": SCHEMA_VERSION,
            "key_id": self.key_id,
            "rows": len(self.splits),
            "arrays": [[array.dtype.str for array in group] for group in arrays],
        }
        line = json.dumps(header)
        line += " " * (-(len(line) + 1) % 8) + "\n"  # so that the hashes are aligned
        return b"".join([line.encode(), *(array.data for group in arrays for array in group)])

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        offset = blob.index(b"\n") + 1
        header = json.loads(blob[:offset])
        if header["schema_version"] > SCHEMA_VERSION:
            raise FailedPrecondition(
                "newer_format", "A newer release of Troth stored this sketch. Upgrade to read it."
            )
        groups: list[list[Any]] = []
        for dtypes in header["arrays"]:
            groups.append([])
            for dtype in dtypes:
                groups[-1].append(np.frombuffer(blob, dtype, header["rows"], offset))
                offset += groups[-1][-1].nbytes
        ids, timed_ids, outcomes, [splits] = groups
        return cls(header["key_id"], splits, ids, timed_ids, outcomes)


class Kind(StrEnum):
    """What serves as a sketch's keys."""

    IDS = "ids"
    CASES = "cases"
    """The ids of a measure's cases, with one scorer's scores in place of outcomes."""
    SCORES = "scores"
    FEATURES = "features"
    EVENTS = "events"
    """The instants of the events that a backtest read. They have no outcomes."""

    @property
    def is_content(self) -> bool:
        """Whether unrelated rows can have equal keys, and a row may have none."""
        return self in (Kind.SCORES, Kind.FEATURES)


@dataclass(frozen=True)
class KeyedTable:
    """A sketch, with what is needed to interpret it."""

    kind: Kind
    sketch: Sketch
    labels: Sequence[str] = ()
    """The label id of each of the sketch's outcomes."""


def sketch(dataset: pl.DataFrame, key: bytes) -> Sketch:
    """The sketch of a canonical dataset's ids. Sketches compare only under one key."""
    hasher = Hasher(key)
    if not (outcomes := outcomes_of(dataset)):
        return Sketch(hasher.key_id, np.empty(0, np.uint8), [], [], [])
    return sketch_under(hashed_ids(dataset, hasher), dataset, outcomes, hasher)


def joined(parts: Sequence[Sketch]) -> Sketch:
    """The sketch of events or of a built dataset, from those of its partitions that have rows.

    A partition has no hashes of its entities' plainest spellings if they have no other.
    """
    width = max(len(it.ids) for it in parts)

    def keys(of_parts: Sequence[list[Hashes]]) -> list[Hashes]:
        filled = (it + it[:1] * (width - len(it)) for it in of_parts)
        return [np.concatenate(column) for column in zip(*filled, strict=True)]

    return Sketch(
        parts[0].key_id,
        np.concatenate([it.splits for it in parts]),
        keys([it.ids for it in parts]),
        keys([it.timed_ids for it in parts]),
        [np.concatenate(column) for column in zip(*(it.outcomes for it in parts), strict=True)],
    )


def sketch_under(
    keys: list[Hashes], dataset: pl.DataFrame, outcomes: list[Outcomes], hasher: Hasher
) -> Sketch:
    timed = []
    if "anchor" in dataset:
        anchors = dataset["anchor"].to_physical().to_numpy().view(np.uint64)
        timed = [np.where(it == NO_KEY, it, hasher.pairs(it, anchors)) for it in keys]
    splits = dataset["split"].cast(pl.Enum(SPLITS)).to_physical().to_numpy().astype(np.uint8)
    return Sketch(hasher.key_id, splits, keys, timed, outcomes)


def hashed_ids(dataset: pl.DataFrame, hasher: Hasher) -> list[Hashes]:
    ids = [hasher.texts(dataset["entity"])]
    if "target" in dataset:
        targets = hasher.texts(dataset["target"])
        in_entity = hasher.pairs(ids[0], targets)
        stands_alone = pl.Series(targets).n_unique() == pl.Series(in_entity).n_unique()
        ids.append(targets if stands_alone else in_entity)
    if not (plain := _however_saved(dataset["entity"])).equals(dataset["entity"]):
        ids.append(hasher.texts(plain))
    return ids


def outcomes_of(dataset: pl.DataFrame) -> list[Outcomes]:
    """One array for each label, in the order of their ids."""
    return [_outcomes(dataset[it]) for it in sorted(Role.LABEL.columns(dataset.columns))]


def _however_saved(keys: pl.Series) -> pl.Series:
    """A spreadsheet, pandas or a database may turn 007 into 7.0, or change a key's case."""
    return keys.str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")


def _outcomes(column: pl.Series) -> Outcomes:
    if column.dtype.is_float():
        return column.to_numpy().astype(np.float64)
    return column.fill_null(-1).to_numpy().astype(np.int16)
