"""The queries of a projection, each answered from the cache where it can be."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, Executable, Text, any_, bindparam, func, select, true
from sqlalchemy.ext.asyncio import AsyncEngine

from troth_domain.collections import Collection, R
from troth_runtime.projection.cache import MOST_RECORDS, Known, RecordCache, parse_record
from troth_runtime.projection.tables import (
    cursor,
    record_json,
    record_keys,
    record_project,
    records,
    state,
    versions,
)


class Selection(NamedTuple):
    """Which records of a collection to list."""

    filters: Mapping[str, str | frozenset[str]]
    after: int
    before: int
    limit: int | None
    oldest_first: bool
    project: str | None
    """None for every project."""


class Reader:
    """It gives each record with its id and its version, and sees every project."""

    def __init__(self, engine: AsyncEngine, cache: RecordCache) -> None:
        self._engine, self._cache = engine, cache

    async def by_id(
        self, collection: Collection[R], ids: Sequence[str]
    ) -> Sequence[tuple[str, R | None, int]]:
        if (kept := self._kept(collection, ids)) is not None:
            return kept
        known, rows = await self._rows(_BY_ID, {"kind": collection.name, "ids": ids})
        return _keep(known, collection, rows)

    async def select(
        self, collection: Collection[R], selection: Selection
    ) -> Sequence[tuple[str, R, int]]:
        filters, after, before, limit, oldest_first, project = selection
        asked = (*filters.items(), *selection[1:])
        ids = self._cache.known.listed(collection.name, asked)
        if ids is not None and (kept := self._kept(collection, ids)) is not None:
            return kept
        shape = tuple((key, not isinstance(value, str)) for key, value in filters.items())
        values = {f"any_{k}": v if isinstance(v, str) else sorted(v) for k, v in filters.items()}
        bounds = {"kind": collection.name, "after": after, "before": before, "limit": limit}
        query = _listing(shape, oldest_first, project is not None)
        known, rows = await self._rows(query, values | bounds | {"project": project})
        rows = [row for row in rows if row[0] is not None]
        if len(rows) <= MOST_RECORDS:
            known.add_list(collection.name, asked, [id_ for id_, _, _ in rows])
        return _keep(known, collection, rows)

    async def version(self, aggregate: str) -> int:
        if (version := self._cache.known.versions.get(aggregate)) is None:
            known, [(version,)] = await self._rows(_VERSION, {"aggregate": aggregate})
            known.add_versions({aggregate: version})
        return version

    def _kept(
        self, collection: Collection[R], ids: Sequence[str]
    ) -> list[tuple[str, R, int]] | None:
        """All or none, so that they are of one state."""
        known, rows = self._cache.known, []
        for id_ in ids:
            if id_ not in known.versions or (record := known.record(collection, id_)) is None:
                return None
            rows.append((id_, record, known.versions[id_]))
        return rows

    async def _rows(self, query: Executable, values: Mapping[str, Any]) -> tuple[Known, list[Any]]:
        """The query's first column is the state that it ran in."""
        began = self._cache.mark()
        async with self._engine.connect() as connection:
            rows = (await connection.execute(query, values)).all()
        return self._cache.saw(rows[0][0], began), [row[1:] for row in rows]


def _keep(known: Known, collection: Collection[R], rows: Sequence[Any]) -> list[Any]:
    """That a record is absent is not kept, since its id may come from a replica that is ahead."""
    if len(rows) > MOST_RECORDS:
        return [(id_, body and parse_record(collection, body), n) for id_, body, n in rows]
    for id_, body, version in rows:
        if body:
            known.add_record(collection.name, id_, body)
            known.add_versions({id_: version})
    return [(id_, body and known.record(collection, id_), n) for id_, body, n in rows]


def _version_of(id_: Any) -> Any:
    found = select(versions.c.version).where(versions.c.aggregate == id_).scalar_subquery()
    return func.coalesce(found, 0)


# One statement reads a record and its version, so that the two agree.
_wanted = func.unnest(bindparam("ids", type_=ARRAY(Text))).column_valued("wanted")
_STATE = select(state).select_from(cursor)
_BY_ID = select(
    _STATE.scalar_subquery(),
    _wanted,
    select(record_json)
    .where(records.c.kind == bindparam("kind"), records.c.id == _wanted)
    .scalar_subquery(),
    _version_of(_wanted),
)
_VERSION = select(_STATE.scalar_subquery(), _version_of(bindparam("aggregate")))


@cache
def _listing(
    filters: tuple[tuple[str, bool], ...], oldest_first: bool, confined: bool
) -> Executable:
    """For each filter, its key and whether it has several values."""
    query = select(records.c.id, record_json.label("body"), _version_of(records.c.id))
    if confined:
        query = query.where(record_project == bindparam("project"))
    indexes = [record_keys.alias() for _ in filters]
    for index, (key, several) in zip(indexes, filters, strict=True):
        value = bindparam(f"any_{key}", type_=ARRAY(Text) if several else Text)
        query = query.where(
            index.c.kind == records.c.kind,
            index.c.id == records.c.id,
            index.c.field == key,
            index.c.value == (any_(value) if several else value),
        )
    # The first filter's index holds the positions too, so it gives the order with no sort.
    position = (indexes[0] if indexes else records).c.position
    page = (
        query.add_columns(position)
        .where(records.c.kind == bindparam("kind"))
        .where(position > bindparam("after"), position < bindparam("before"))
        .order_by(position.asc() if oldest_first else position.desc())
        .limit(bindparam("limit"))
        .subquery()
    )
    # An empty list still has a row, which gives the state.
    return (
        select(state, *page.c[:3])
        .select_from(cursor.outerjoin(page, true()))
        .order_by(page.c.position.asc() if oldest_first else page.c.position.desc())
    )
