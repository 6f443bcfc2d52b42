"""The audit projections. They are indexes and views over the entries, written in the same commit,
so they never lag and there is nothing to rebuild."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from troth_audit import tree
from troth_audit.database import Database
from troth_contracts.audit import Attempt, SubjectState
from troth_contracts.errors import InvalidArgument, NotFound
from troth_contracts.ledger import Entry, parse_entry

T = TypeVar("T", Entry, Attempt, SubjectState)


@dataclass(frozen=True)
class Found(Generic[T]):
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
    """In full, or as `<noun>.<verb>`."""
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Both ends are included."""


class _Statement:
    """Conditions, and their arguments. A caller's text is only ever an argument."""

    def __init__(self) -> None:
        self.arguments: list[object] = []
        self.conditions: list[str] = []

    def where(self, condition: str, value: object) -> None:
        if value is not None:
            self.arguments.append(value)
            self.conditions.append(condition.replace("?", f"${len(self.arguments)}"))


class Queries:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def head(self) -> int:
        async with self._database.connection() as connection:
            return await tree.size(connection)

    async def event(self, id_or_position: str | int) -> Entry:
        column = "position" if isinstance(id_or_position, int) else "id"
        query = f"SELECT body FROM entries WHERE {column} = $1"
        if rows := await self._database.fetch(query, id_or_position):
            return parse_entry(rows[0][0])
        raise NotFound("event_not_found", f"The ledger has no event {id_or_position!r}.")

    async def events(self, filters: Filters, after: int = 0, limit: int = 100) -> Found[Entry]:
        head, statement = await self.head(), _Statement()
        kind = filters.type
        if kind and not kind.startswith("troth."):
            kind = f"troth.{kind}.v1"
        wanted = {
            "subject": filters.subject,
            "mentions.id": filters.mentions,
            "type": kind,
            "actor": filters.actor,
        }
        # The first filter given is likely the narrowest. Written as a range and sorted on, it can
        # only be served by its own index, so a page never costs a walk along the whole ledger.
        lead = next((column for column, value in wanted.items() if value is not None), None)
        position = "mentions.position" if lead == "mentions.id" else "entries.position"
        after, last = await self.between(filters, after, head)
        for column, value in wanted.items():
            if column == lead:
                statement.arguments += [value, after, last]
                statement.conditions.append(
                    f"{column} BETWEEN $1 AND $1 AND {position} > $2 AND {position} <= $3"
                )
            else:
                statement.where(f"{column} = ?", value)
        if lead is None:
            statement.where("position > ?", after)
            statement.where("position <= ?", last)
        source = "entries" if filters.mentions is None else "entries JOIN mentions USING (position)"
        order = f"{lead}, {position}" if lead else position
        rows = await self._page(f"SELECT body FROM {source}", statement, order, limit)
        return _found([parse_entry(body) for (body,) in rows], limit, head)

    async def timeline(self, id_: str, after: int = 0, limit: int = 100) -> Found[Entry]:
        """Every event that names `id_`, and every event about something that those name."""
        return await self._related("timeline", id_, after, limit)

    async def lineage(self, id_: str, after: int = 0, limit: int = 100) -> Found[Entry]:
        """The events about `id_` and about all that it rests on, up to its own last event."""
        return await self._related("lineage", id_, after, limit)

    async def attempts(
        self, involving: Sequence[str] = (), after: int = 0, limit: int = 100, **equal: str | None
    ) -> Found[Attempt]:
        """Launches that name all the ids in `involving`. `equal` takes `kind` and `status`."""
        head, statement = await self.head(), _Statement()
        statement.where("position > ?", after)
        statement.where("position <= ?", head)
        for id_ in involving:
            statement.where("position IN (SELECT position FROM mentions WHERE id = ?)", id_)
        statement.where("kind = ?", equal.get("kind"))
        statement.where("status = ?", equal.get("status"))
        rows = await self._page("SELECT * FROM attempts", statement, "position", limit)
        return _found([Attempt(**row) for row in rows], limit, head)

    async def state(
        self, at: int | None = None, after: int = 0, limit: int = 100, **equal: str | None
    ) -> Found[SubjectState]:
        """Each id as it stood at position `at`. `equal` takes `subject` and `kind`."""
        head, statement = await self.head(), _Statement()
        if at is not None and at > head:
            raise InvalidArgument("beyond_head", f"The ledger ends at position {head}, not {at}.")
        at = head if at is None else at
        statement.where("position > ?", after)
        statement.where("position <= ? AND coalesce(until_position > ?, true)", at)
        statement.where("subject = ?", equal.get("subject"))
        statement.where("kind = ?", equal.get("kind"))
        select = "SELECT subject, kind, position, time, last_event, fields FROM states"
        rows = await self._page(select, statement, "position", limit)
        states = [SubjectState(**{**r, "fields": msgspec.json.decode(r["fields"])}) for r in rows]
        return _found(states, limit, at)

    async def _related(self, view: str, id_: str, after: int, limit: int) -> Found[Entry]:
        head, statement = await self.head(), _Statement()
        statement.where(f"{view}_of = ?", id_)
        statement.where("position > ?", after)
        statement.where("position <= ?", head)
        rows = await self._page(f"SELECT entry FROM {view}", statement, "position", limit)
        if not rows and not after:
            raise NotFound("id_not_found", f"The ledger has nothing about {id_!r}. Check the id.")
        return _found([parse_entry(entry.encode()) for (entry,) in rows], limit, head)

    async def between(self, filters: Filters, after: int, head: int) -> tuple[int, int]:
        """Times rise with positions, so a span of time is a span of positions."""
        query = "SELECT position FROM entries WHERE time {} $1 ORDER BY time DESC LIMIT 1"
        if filters.since:
            rows = await self._database.fetch(query.format("<"), filters.since)
            after = max(after, rows[0][0] if rows else 0)
        if filters.until:
            rows = await self._database.fetch(query.format("<="), filters.until)
            head = min(head, rows[0][0] if rows else 0)
        return after, head

    async def _page(self, select: str, statement: _Statement, order: str, limit: int) -> list[Any]:
        where, count = " AND ".join(statement.conditions), len(statement.arguments) + 1
        query = f"{select} WHERE {where} ORDER BY {order} LIMIT ${count}"
        return await self._database.fetch(query, *statement.arguments, limit + 1)


def _found(items: list[T], limit: int, head: int) -> Found[T]:
    return Found(items[:limit], len(items) > limit, head)
