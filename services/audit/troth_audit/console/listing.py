"""Entries, newest first. One index leads each query, so a page costs the same on any ledger."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from troth_audit.database import Database
from troth_contracts.ledger import Entry, parse_entry

PAGE = 50
SEARCHED = 5000
"""How many entries one page reads to apply the filters that no index serves."""
END = 2**53

_INDEXED_FIELDS = ("overall", "holdout_id")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    type: str | None = None
    mentions: str | None = None
    actor: str | None = None
    fields: Mapping[str, str | None] = field(default_factory=dict)
    """Values in the data. The names are the caller's own, and never a reader's."""
    text: str | None = None
    """Anywhere in the entry's JSON, in either case."""
    after: int = 0
    before: int = END


@dataclass(frozen=True)
class Listed:
    entries: list[Entry]
    older: int | None = None
    """The `before` of the next page."""
    cut_short: bool = False
    """The search stopped at `older` before it had filled the page."""


async def newest(database: Database, wanted: Wanted, limit: int = PAGE) -> Listed:
    values = {name: value for name, value in wanted.fields.items() if value}
    fields = {f"data_field(body, '{name}') COLLATE \"C\"": name for name in values}
    # Narrowest first.
    equal = {
        "mentions.id": wanted.mentions,
        **{column: values[name] for column, name in fields.items() if name in _INDEXED_FIELDS},
        "type": wanted.type,
        "actor": wanted.actor,
        **{column: values[name] for column, name in fields.items()},
    }
    given = {column: value for column, value in equal.items() if value}
    lead = next(iter(given), None)
    arguments: list[object] = [wanted.after, wanted.before]

    def bound(value: str) -> str:
        arguments.append(value)
        return f"${len(arguments)}"

    position = "mentions.position" if wanted.mentions else "position"
    scan = "mentions JOIN entries USING (position)" if wanted.mentions else "entries"
    scan += f" WHERE {position} > $1 AND {position} < $2"
    if lead:
        # As a range that is sorted on, it can be served by its own index alone.
        value = bound(given.pop(lead))
        scan += f" AND {lead} BETWEEN {value} AND {value}"
        if lead in fields:
            scan += f" AND type = {bound(given.pop('type'))}"
    scan += f" ORDER BY {f'{lead} DESC, ' if lead else ''}{position} DESC"
    scanning = tuple(arguments)

    tests = [f"{column} = {bound(value)}" for column, value in given.items()]
    if wanted.text:
        as_written = bound(json.dumps(wanted.text, ensure_ascii=False)[1:-1])
        tests.append(f"strpos(lower(convert_from(body, 'UTF8')), lower({as_written})) > 0")
    rows = await database.fetch(
        f"""SELECT position, body
            FROM (SELECT position, type, actor, body, {lead or "''::text"} AS lead FROM {scan}
                  LIMIT {SEARCHED}) AS scanned
            WHERE {" AND ".join(tests) or "true"}
            ORDER BY {"lead DESC, " if lead else ""}position DESC LIMIT {limit + 1}""",
        *arguments,
    )
    entries = [parse_entry(body) for _, body in rows[:limit]]
    if len(rows) > limit:
        return Listed(entries, rows[limit - 1]["position"])
    if tests:
        edge = f"SELECT position FROM {scan} OFFSET {SEARCHED - 1} LIMIT 2"
        if len(last := await database.fetch(edge, *scanning)) == 2:
            return Listed(entries, last[0]["position"], cut_short=True)
    return Listed(entries)


async def latest_about(
    database: Database, ids: Collection[str], types: Collection[str]
) -> dict[str, Entry]:
    """For each id that has one, the last entry of these types whose subject it is."""
    query = """
        SELECT body FROM unnest($1::text[]) AS asked,
        LATERAL (SELECT body FROM entries
                 WHERE subject BETWEEN asked AND asked AND type || '' = ANY($2::text[])
                 ORDER BY subject DESC, position DESC LIMIT 1) AS found
    """
    entries = [parse_entry(body) for (body,) in await database.fetch(query, ids, types)]
    return {entry.subject: entry for entry in entries if entry.type in types}


async def latest_naming(
    database: Database, ids: Collection[str], type_: str, name: str
) -> dict[str, Entry]:
    """For each id that has one, the last entry of this type whose field `name` holds it."""
    query = """
        SELECT body FROM unnest($1::text[]) AS asked,
        LATERAL (SELECT body
                 FROM (SELECT id, position FROM mentions WHERE id BETWEEN asked AND asked
                       ORDER BY id DESC, position DESC OFFSET 0) AS named,
                      LATERAL (SELECT type, body FROM entries WHERE position = named.position
                               OFFSET 0) AS entry
                 WHERE type = $2 AND data_field(body, $3) = asked
                 ORDER BY named.id DESC, named.position DESC LIMIT 1) AS found
    """
    entries = [parse_entry(body) for (body,) in await database.fetch(query, ids, type_, name)]
    return {entry.data[name]: entry for entry in entries}


async def all_with(database: Database, type_: str, name: str, value: str) -> list[Entry]:
    """Every entry of a rare type whose field `name` holds `value`."""
    query = "SELECT body FROM entries WHERE type = $1 AND data_field(body, $2) = $3"
    return [parse_entry(body) for (body,) in await database.fetch(query, type_, name, value)]


async def mentioned_more_than(database: Database, id_: str, times: int) -> bool:
    query = "SELECT FROM mentions WHERE id = $1 OFFSET $2 LIMIT 1"
    return bool(await database.fetch(query, id_, times))


async def event_types(database: Database) -> list[str]:
    """Those that the ledger holds, with one step along the index for each."""
    query = """
        WITH RECURSIVE found (type) AS (
            SELECT min(type) FROM entries
            UNION ALL
            SELECT (SELECT min(type) FROM entries WHERE type > found.type) FROM found
            WHERE found.type IS NOT NULL)
        SELECT type FROM found WHERE type IS NOT NULL
    """
    return [type_ for (type_,) in await database.fetch(query)]
