"""The audit projections. They are indexes and views over the entries, written in the same commit,
so they never lag and there is nothing to rebuild."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import msgspec
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Select,
    Subquery,
    any_,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg

from troth_audit import tables, tree
from troth_audit.checked_rows import entry_in, intact
from troth_audit.database import Database
from troth_audit.tables import PROJECT, by_index, entries, mentions, stored, type_range
from troth_contracts.audit import Attempt, SubjectState
from troth_contracts.errors import InvalidArgument, NotFound
from troth_contracts.ledger import CLOCK_RESET, Entry

T = TypeVar("T", Entry, Attempt, SubjectState)

_DIALECT = PGDialect_asyncpg()  # type: ignore[no-untyped-call]
_LAST_BEFORE = "SELECT position FROM ledger WHERE time < $1 ORDER BY time DESC LIMIT 1"
_LAST_BY = "SELECT position FROM ledger WHERE time <= $1 ORDER BY time DESC LIMIT 1"
_HAS_TYPE = "SELECT FROM ledger WHERE type = $1 LIMIT 1"
# OFFSET 0 keeps the search on the index of times, and off a walk along the positions.
_EXTENT = """
SELECT coalesce(min(position) - 1, 0), coalesce(max(position), 0)
FROM (SELECT position FROM ledger
      WHERE time BETWEEN coalesce($1::timestamptz, '-infinity')
                     AND coalesce($2::timestamptz, 'infinity') OFFSET 0) AS found
"""
# Each of the ledger's types takes one step of the index, and one more to find it in the project.
_TYPES = """
WITH RECURSIVE found (name) AS (
    SELECT min(type) FROM ledger WHERE type > $2 AND type < $3
    UNION ALL
    SELECT (SELECT min(type) FROM ledger WHERE type > name AND type < $3)
    FROM found WHERE name IS NOT NULL)
SELECT name FROM found,
     LATERAL (SELECT FROM ledger WHERE type = name AND project || '' BETWEEN $1 AND $1
              ORDER BY project || '', position LIMIT 1) AS held
"""


@dataclass(frozen=True)
class EntryPage(Generic[T]):
    """Oldest first, and complete up to `head` unless there is `more`."""

    items: list[T]
    more: bool
    head: int

    @property
    def next_cursor(self) -> str | None:
        return str(self.items[-1].position) if self.more else None


@dataclass(frozen=True, kw_only=True)
class Filters:
    subject: str | None = None
    mentions: str | None = None
    type: str | None = None
    """In full, or as `<noun>.<verb>` for every version."""
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Both ends are included."""

    def in_time(self, time: ColumnElement[Any]) -> list[ColumnElement[bool]]:
        time = time + timedelta()  # As an expression, it cannot draw a query to its own index.
        since = [time >= self.since] if self.since else []
        return [*since, time <= self.until] if self.until else since


class Queries:
    """One project's read model, behind the audit routes and the console. Each answer is complete
    up to the head it names, which counts every project's entries. An entry may be an
    `AlteredEntry`: show that, or pass it to `intact`."""

    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def rows(
        self, statement: Select[*tuple[Any, ...]], *, in_order: bool = False
    ) -> list[Any]:
        """With `in_order`, the statement's order is that of an index, which then serves it."""
        bound = {PROJECT.key: self._project}
        compiled = statement.compile(dialect=_DIALECT).construct_expanded_state(bound)
        fetch = self._database.fetch_by_index if in_order else self._database.fetch
        return await fetch(compiled.statement, *compiled.positional_parameters)

    async def head(self) -> int:
        async with self._database.connection() as connection:
            return await tree.size(connection)

    async def event(self, id_or_position: str | int) -> Entry:
        key = entries.c.position if isinstance(id_or_position, int) else entries.c.id
        if rows := await self.rows(select(stored).where(key == id_or_position)):
            return entry_in(rows[0][0])
        raise NotFound("event_not_found", f"The ledger has no event {id_or_position!r}.")

    async def events(self, filters: Filters, after: int = 0, limit: int = 100) -> EntryPage[Entry]:
        head = await self.head()
        after, last, times = await self.between(filters, after, head)
        found: list[Entry] = []
        # The index on type is in order within one version, so each version is read by itself.
        for type_ in await self.types_matching(filters.type):
            statement = _events(replace(filters, type=type_), after, last).limit(limit + 1)
            statement = statement.where(*times.in_time(entries.c.time))
            found += [entry_in(row) for (row,) in await self.rows(statement, in_order=True)]
        return _page_of(sorted(found, key=lambda entry: entry.position), limit, head)

    async def timeline(self, id_: str, after: int = 0, limit: int = 100) -> EntryPage[Entry]:
        """Every event that names `id_`, and every event about something that those name."""
        return await self._related(tables.timeline, id_, after, limit)

    async def lineage(self, id_: str, after: int = 0, limit: int = 100) -> EntryPage[Entry]:
        """The events about `id_` and about all that it rests on, up to its own last event."""
        return await self._related(tables.lineage, id_, after, limit)

    async def attempts(
        self, involving: Sequence[str] = (), after: int = 0, limit: int = 100, **equal: str | None
    ) -> EntryPage[Attempt]:
        """Launches that name all the ids in `involving`. `equal` takes `kind` and `status`."""
        head, view = await self.head(), tables.attempts
        statement = _span(view, after, head, limit, equal).where(
            *(
                view.c.position.in_(select(mentions.c.position).where(mentions.c.id == id_))
                for id_ in involving
            )
        )
        if not involving:
            statement = statement.order_by(None).order_by(view.c.scope, view.c.position)
        rows = await self.rows(
            statement.with_only_columns(*(view.c[name] for name in Attempt.model_fields)),
            in_order=not involving,
        )
        await self._require_intact(row[at] for row in rows for at in ("position", "ended_position"))
        return _page_of([Attempt(**row) for row in rows], limit, head)

    async def state(
        self, at: int | None = None, after: int = 0, limit: int = 100, **equal: str | None
    ) -> EntryPage[SubjectState]:
        """Each id as it stood at position `at`. `equal` takes `subject` and `kind`."""
        head, view = await self.head(), tables.states
        if at is not None and at > head:
            raise InvalidArgument("beyond_head", f"The ledger ends at position {head}, not {at}.")
        at = head if at is None else at
        statement = (
            _span(view, after, at, limit, equal)
            .with_only_columns(*(view.c[name] for name in SubjectState.model_fields))
            .where(func.coalesce(view.c.until_position > at, true()))
        )
        if equal.get("subject") is None:
            statement = statement.where(by_index(view.c.project, PROJECT))
            statement = statement.order_by(None).order_by(view.c.project, view.c.position)
        rows = await self.rows(statement, in_order=equal.get("subject") is None)
        await self._require_intact(row["position"] for row in rows)
        states = [SubjectState(**{**r, "fields": msgspec.json.decode(r["fields"])}) for r in rows]
        return _page_of(states, limit, at)

    async def between(self, filters: Filters, after: int, head: int) -> tuple[int, int, Filters]:
        """The span of positions for a span of time, and the times that are left to check.

        None are left unless the clock was ever reset, since times otherwise rise with positions.
        """
        if (filters.since or filters.until) and await self._database.fetch(_HAS_TYPE, CLOCK_RESET):
            [(first, last)] = await self._database.fetch(_EXTENT, filters.since, filters.until)
            return max(after, first), min(head, last), filters
        if filters.since:
            after = max(after, await self._last_position(_LAST_BEFORE, filters.since))
        if filters.until:
            head = min(head, await self._last_position(_LAST_BY, filters.until))
        return after, head, Filters()

    async def event_types(self, kind: str | None = None) -> list[str]:
        """The types that the project holds, of one kind or of all."""
        low, high = type_range(kind) if kind else ("troth.", "troth/")
        return [name for (name,) in await self._database.fetch(_TYPES, self._project, low, high)]

    async def types_matching(self, type_: str | None) -> Sequence[str | None]:
        """What a `type` filter stands for. A kind stands for each of its versions on the ledger,
        even one from a newer release. A full type, or no filter, stands for itself."""
        if type_ and not type_.startswith("troth."):
            return await self.event_types(type_)
        return [type_]

    async def neighbours(self, position: int) -> tuple[int | None, int | None]:
        """The positions of the project's entries before and after this one."""
        project, at = entries.c.project, entries.c.position
        own = select(at).where(by_index(project, PROJECT)).limit(1)
        before = own.where(at < position).order_by(project.desc(), at.desc())
        after = own.where(at > position).order_by(project, at)
        both = select(before.scalar_subquery(), after.scalar_subquery())
        [found] = await self.rows(both, in_order=True)
        return found[0], found[1]

    async def _last_position(self, query: str, time: datetime) -> int:
        rows = await self._database.fetch(query, time)
        return rows[0][0] if rows else 0

    async def _related(self, view: Subquery, id_: str, after: int, limit: int) -> EntryPage[Entry]:
        head = await self.head()
        statement = _span(view, after, head, limit, {f"{view.name}_of": id_})
        rows = await self.rows(statement.with_only_columns(view.c.position))
        if not rows and not after:
            raise NotFound("id_not_found", f"The ledger has nothing about {id_!r}. Check the id.")
        return _page_of(await self._entries_at([position for (position,) in rows]), limit, head)

    async def _entries_at(self, positions: Sequence[int]) -> list[Entry]:
        at = entries.c.position
        statement = select(stored).where(at == any_(literal(positions, ARRAY(BigInteger))))
        return [entry_in(row) for (row,) in await self.rows(statement.order_by(at))]

    async def _require_intact(self, positions: Iterable[int | None]) -> None:
        """For what the database has made of some rows."""
        for entry in await self._entries_at([*filter(None, positions)]):
            intact(entry)


def led_by(
    key: ColumnElement[Any], value: str | None
) -> tuple[ColumnElement[bool], ColumnElement[Any]]:
    """The condition, and what to sort on before the position, that one index alone can serve."""
    if key is entries.c.project:
        return by_index(key, PROJECT), key
    if value is not None and (key is entries.c.subject or key is mentions.c.id):
        return by_index(key, value), key
    return key == value, entries.c.scope


def _events(filters: Filters, after: int, last: int) -> Select[Any]:
    # Narrowest first: the first filter that is given leads the query with its index.
    columns = (
        (entries.c.subject, filters.subject),
        (mentions.c.id, filters.mentions),
        (entries.c.type, filters.type),
        (entries.c.actor, filters.actor),
    )
    given = [(column, value) for column, value in columns if value is not None]
    statement, position = select(stored), entries.c.position
    if filters.mentions is not None:
        statement = statement.join_from(entries, mentions, position == mentions.c.position)
    lead, value = given.pop(0) if given else (entries.c.project, None)
    position = mentions.c.position if lead is mentions.c.id else position
    matches, order = led_by(lead, value)
    statement = statement.where(matches).order_by(order)
    for column, value in given:
        # As an expression, a later filter cannot draw the query to its own index.
        statement = statement.where((column if column is mentions.c.id else column + "") == value)
    return statement.where(position > after, position <= last).order_by(position)


def _span(
    view: Subquery, after: int, last: int, limit: int, equal: Mapping[str, str | None]
) -> Select[*tuple[Any, ...]]:
    """A page of a view's rows, and one more to tell whether another page follows."""
    return (
        select(view)
        .where(view.c.position > after, view.c.position <= last)
        .where(*(view.c[name] == value for name, value in equal.items() if value is not None))
        .order_by(view.c.position)
        .limit(limit + 1)
    )


def _page_of(items: list[T], limit: int, head: int) -> EntryPage[T]:
    return EntryPage(items[:limit], len(items) > limit, head)
