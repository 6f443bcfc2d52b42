"""Reading a projection, and remembering the version of every aggregate that was read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cache
from typing import Any, NamedTuple, Self

from sqlalchemy import ARRAY, Executable, Text, any_, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncEngine

from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import NotFound
from troth_contracts.projects import aggregate_suffix
from troth_domain.collections import Collection, R
from troth_runtime.projection.tables import (
    record_json,
    record_keys,
    record_project,
    records,
    versions,
)

_LAST_POSITION = 2**63 - 1


class Selection(NamedTuple):
    """Which records of a collection to list."""

    filters: Mapping[str, str | frozenset[str]]
    after: int
    before: int
    limit: int | None
    oldest_first: bool
    project: str | None
    """None for every project."""


class ReadModel:
    """The records that one request or decision reads. Asked the same twice, it answers the same.

    It sees one project. Another's record is absent, just as one that was never made.
    """

    def __init__(self, engine: AsyncEngine, project: str = DEFAULT_PROJECT) -> None:
        self._engine = engine
        self.project = project
        self._only: str | None = project
        self._found: dict[tuple[str | None, str, str], Any] = {}
        self._listed: dict[tuple[object, ...], Sequence[Any]] = {}
        self.expected: dict[str, int] = {}
        """An append that follows from these reads holds only while these versions do."""

    def everywhere(self) -> Self:
        """The same reading, of every project. Nothing that it finds may reach a caller."""
        wider = copy(self)
        wider._only = None
        return wider

    async def find_each(self, collection: Collection[R], ids: Iterable[str]) -> dict[str, R | None]:
        keys = {id_: (self._only, collection.name, id_) for id_ in ids}
        if unread := [id_ for id_, key in keys.items() if key not in self._found]:
            await self._pin_shared(collection, {})
            for id_, record, version in await self._fetch(collection, unread):
                if record and self._only not in (None, record.project):
                    self._found[keys[id_]] = None
                else:
                    self._found[keys[id_]] = record
                    self._note(collection, id_, version)
        return {id_: self._found[key] for id_, key in keys.items()}

    async def find(self, collection: Collection[R], id_: str) -> R | None:
        return (await self.find_each(collection, [id_]))[id_]

    async def get_each(self, collection: Collection[R], ids: Iterable[str]) -> dict[str, R]:
        found = {}
        for id_, record in (await self.find_each(collection, ids)).items():
            if record is None:
                raise NotFound(
                    f"{collection.name}_not_found",
                    f"No {collection.name} has the id {id_[:200]!r}. Add it first, or list them.",
                )
            found[id_] = record
        return found

    async def get(self, collection: Collection[R], id_: str) -> R:
        return (await self.get_each(collection, [id_]))[id_]

    async def list(
        self,
        collection: Collection[R],
        *,
        after: int = 0,
        before: int | None = None,
        limit: int | None = None,
        oldest_first: bool = False,
        **filters: str | set[str] | None,
    ) -> Sequence[R]:
        """Newest first, of the records first made strictly between two positions.

        A filter is a value, or a set of values of which any will do.
        """
        given = {
            key: frozenset(value) if isinstance(value, set) else value
            for key in sorted(filters, key=collection.keys.index)
            if (value := filters[key]) is not None
        }
        selection = Selection(
            given, after, before or _LAST_POSITION, limit, oldest_first, self._only
        )
        asked = (collection.name, *given.items(), *selection[1:])
        if asked not in self._listed:
            await self._pin_shared(collection, given)
            rows = await self._select(collection, selection)
            self._listed[asked] = [record for _, record, _ in rows]
            for id_, _, version in rows:
                self._note(collection, id_, version)
        return self._listed[asked]

    async def pin(self, aggregate: str) -> int:
        """Its version, which must then still hold when the decision is appended."""
        if aggregate not in self.expected:
            self.expected[aggregate] = await self._version(aggregate)
        return self.expected[aggregate]

    def _note(self, collection: Collection[Any], id_: str, version: int) -> None:
        if collection.aggregate is None:
            self.expected.setdefault(id_, version)

    async def _pin_shared(self, collection: Collection[Any], keys: Mapping[str, object]) -> None:
        """The version comes before the records, so that one added in between is a conflict."""
        with suppress(KeyError):  # The read spans several aggregates, as only browsing does.
            known = {**keys, "in_project": aggregate_suffix(self.project)}
            aggregate = collection.aggregate and collection.aggregate.format_map(known)
            if aggregate:
                await self.pin(aggregate)

    async def _fetch(
        self, collection: Collection[R], ids: Sequence[str]
    ) -> Sequence[tuple[str, R | None, int]]:
        rows = await self._rows(_BY_ID, {"kind": collection.name, "ids": ids})
        return [(id_, body and parse_record(collection, body), n) for id_, body, n in rows]

    async def _select(
        self, collection: Collection[R], selection: Selection
    ) -> Sequence[tuple[str, R, int]]:
        filters, after, before, limit, oldest_first, project = selection
        shape = tuple((key, not isinstance(value, str)) for key, value in filters.items())
        values = {f"any_{k}": v if isinstance(v, str) else sorted(v) for k, v in filters.items()}
        bounds = {"kind": collection.name, "after": after, "before": before, "limit": limit}
        query = _listing(shape, oldest_first, project is not None)
        rows = await self._rows(query, values | bounds | {"project": project})
        return [(id_, parse_record(collection, body), n) for id_, body, n in rows]

    async def _version(self, aggregate: str) -> int:
        rows = await self._rows(_VERSION, {"aggregate": aggregate})
        return int(rows[0][0]) if rows else 0

    async def _rows(self, query: Executable, values: Mapping[str, Any]) -> Sequence[Any]:
        async with self._engine.connect() as connection:
            return (await connection.execute(query, values)).all()


def parse_record(collection: Collection[R], body: str) -> R:
    """A replica of a newer release may have stored fields that this one does not know."""
    return collection.model.model_validate_json(body, extra="ignore")


def _version_of(id_: Any) -> Any:
    found = select(versions.c.version).where(versions.c.aggregate == id_).scalar_subquery()
    return func.coalesce(found, 0)


# One statement reads a record and its version, so that the two agree.
_wanted = func.unnest(bindparam("ids", type_=ARRAY(Text))).column_valued("wanted")
_BY_ID = select(
    _wanted,
    select(record_json)
    .where(records.c.kind == bindparam("kind"), records.c.id == _wanted)
    .scalar_subquery(),
    _version_of(_wanted),
)
_VERSION = select(versions.c.version).where(versions.c.aggregate == bindparam("aggregate"))


@cache
def _listing(
    filters: tuple[tuple[str, bool], ...], oldest_first: bool, confined: bool
) -> Executable:
    """For each filter, its key and whether it has several values."""
    query = select(records.c.id, record_json, _version_of(records.c.id))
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
    return (
        query.where(records.c.kind == bindparam("kind"))
        .where(position > bindparam("after"), position < bindparam("before"))
        .order_by(position.asc() if oldest_first else position.desc())
        .limit(bindparam("limit"))
    )
