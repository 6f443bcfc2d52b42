"""Tables in partitions by entity, and how a function is run on each.

A partition holds every row of a range of keys, in the canonical order. So the partitions, one
after another, are the table, and where they are cut changes no result. Partition i of a built
dataset, or of a scoring worker's answer, has the entities of partition i of its snapshot.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, TypeVar

import polars as pl

from troth_tables.erasure import Erased, drop_erased
from troth_tables.storage import Columns

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Partition(Protocol):
    """It is sent to whichever process works on it, and read there."""

    def load(self, columns: Columns = None) -> pl.DataFrame: ...


@dataclass(frozen=True)
class InMemory:
    """A partition whose rows are at hand."""

    rows: pl.DataFrame

    def load(self, columns: Columns = None) -> pl.DataFrame:
        return self.rows if columns is None else self.rows.select(columns)


@dataclass(frozen=True)
class Without:
    """A partition without the entities that were erased."""

    partition: Partition
    erased: Erased

    def load(self, columns: Columns = None) -> pl.DataFrame:
        if self.erased.is_empty():
            return self.partition.load(columns)
        return InMemory(drop_erased(self.partition.load(), self.erased)[0]).load(columns)


class Map(Protocol):
    """Gives `work` of each item, in the items' order. It may run anywhere, and more than once, so
    it is pure, and it, the items and the results can be pickled."""

    def __call__(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item]
    ) -> Iterator[_Result]: ...


def in_turn(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """The `Map` that runs here. Only an item that is alone keeps what it caches for next time."""
    return (work(item if len(items) == 1 else copy(item)) for item in items)


def whole(partitions: Sequence[Partition], columns: Columns = None) -> pl.DataFrame:
    frames = [partition.load(columns) for partition in partitions]
    return frames[0] if len(frames) == 1 else pl.concat(frames)


def columns_of(partitions: Sequence[Partition]) -> list[str]:
    return partitions[0].load(pl.all().head(0)).columns


def first_keys(partitions: Sequence[Partition], each: Map) -> list[str | None]:
    """Where to cut another table, so that its partitions have the same entities as these."""
    return list(each(_first_key, partitions)) if len(partitions) > 1 else [None]


def _first_key(partition: Partition) -> str | None:
    return next(iter(partition.load(pl.col("entity").head(1))["entity"]), None)


def cut_at(rows: pl.DataFrame, firsts: Sequence[str | None]) -> list[pl.DataFrame]:
    """A table that is sorted by entity, as partitions that begin at the keys `firsts`.

    A partition that has no first key gets no rows, and the earliest that has one also gets the rows
    before it.
    """
    if len(firsts) == 1:
        return [rows]
    held = {place: key for place, key in enumerate(firsts) if key is not None} or {0: ""}
    inner = rows["entity"].search_sorted(pl.Series([*held.values()][1:], dtype=pl.String))
    spans = dict(zip(held, pairwise([0, *inner, rows.height]), strict=True))
    return [rows[slice(*spans.get(place, (0, 0)))] for place in range(len(firsts))]
