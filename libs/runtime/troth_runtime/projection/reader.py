"""The queries of a projection, each answered from the cache where it can be."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from troth_domain.collections import Collection, R
from troth_runtime.database import Pool
from troth_runtime.projection.cache import MOST_RECORDS, STATE, Known, RecordCache, parse_record

_VERSION_OF = "coalesce((SELECT version FROM versions WHERE aggregate = {}), 0)"
_VERSION = f"SELECT {STATE}, {_VERSION_OF.format('$1')} FROM cursor"
# One statement reads a record and its version, so that the two agree.
_BY_ID = f"""
SELECT (SELECT {STATE} FROM cursor), wanted,
       (SELECT (stamp || body)::text FROM records WHERE kind = $1 AND id = wanted),
       {_VERSION_OF.format("wanted")}
FROM unnest($2::text[]) AS wanted
"""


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

    def __init__(self, pool: Pool, cache: RecordCache) -> None:
        self._pool, self._cache = pool, cache

    async def by_id(
        self, collection: Collection[R], ids: Sequence[str]
    ) -> Sequence[tuple[str, R | None, int]]:
        if (kept := self._kept(collection, ids)) is not None:
            return kept
        known, rows = await self._rows(_BY_ID, collection.name, ids)
        return _keep(known, collection, rows)

    async def select(
        self, collection: Collection[R], selection: Selection
    ) -> Sequence[tuple[str, R, int]]:
        filters, after, before, limit, oldest_first, project = selection
        asked = (*filters.items(), *selection[1:])
        ids = self._cache.known.listed(collection.name, asked)
        if ids is not None and (kept := self._kept(collection, ids)) is not None:
            return kept
        several = tuple(not isinstance(value, str) for value in filters.values())
        values: list[object] = [collection.name, after, before, limit]
        for key, value in filters.items():
            values += [key, value if isinstance(value, str) else sorted(value)]
        values += [] if project is None else [project]
        known, rows = await self._rows(
            _listing(several, oldest_first, project is not None), *values
        )
        rows = [row for row in rows if row[0] is not None]
        if len(rows) <= MOST_RECORDS:
            known.add_list(collection.name, asked, [id_ for id_, _, _ in rows])
        return _keep(known, collection, rows)

    async def version(self, aggregate: str) -> int:
        if (version := self._cache.known.versions.get(aggregate)) is None:
            known, [(version,)] = await self._rows(_VERSION, aggregate)
            known.add_versions({aggregate: version})
        return version

    async def now(self) -> datetime:
        """By the database's clock."""
        now: datetime = (await self._pool.fetch("SELECT now()"))[0][0]
        return now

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

    async def _rows(self, query: str, *values: object) -> tuple[Known, list[Any]]:
        """The query's first column is the state that it ran in."""
        began = self._cache.mark()
        rows = await self._pool.fetch(query, *values)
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


@cache
def _listing(several: tuple[bool, ...], oldest_first: bool, confined: bool) -> str:
    """`several` says of each filter whether it has several values.

    The arguments are the kind, two positions, the limit, each filter's key and value, and the
    project. An empty list still has a row, which gives the state.
    """
    # The first filter's index holds the positions too, so it gives the order with no sort.
    position, order = "k0.position" if several else "r.position", "ASC" if oldest_first else "DESC"
    joins = "".join(
        f" JOIN record_keys k{at} ON k{at}.kind = r.kind AND k{at}.id = r.id"
        f" AND k{at}.field = ${5 + 2 * at}"
        f" AND k{at}.value = {'ANY' if any_of else ''}(${6 + 2 * at})"
        for at, any_of in enumerate(several)
    )
    # Written as the index `records_by_project` has it.
    in_project = f"AND coalesce(r.body ->> 'project', 'default') = ${5 + 2 * len(several)}"
    return f"""
SELECT {STATE}, id, record, version FROM cursor LEFT JOIN (
    SELECT r.id, (stamp || body)::text AS record, {_VERSION_OF.format("r.id")} AS version,
           {position} AS place
    FROM records r{joins}
    WHERE r.kind = $1 AND {position} > $2 AND {position} < $3 {in_project if confined else ""}
    ORDER BY place {order} LIMIT $4
) AS page ON true ORDER BY place {order}
"""
