"""Entries, newest first. One index leads each query, so a page costs the same on any ledger."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Select,
    TableValuedAlias,
    Text,
    and_,
    any_,
    func,
    literal,
    literal_column,
    select,
    true,
)

from troth_audit.checked_rows import entry_in
from troth_audit.console.searching import positions_named
from troth_audit.names import fold, words_in
from troth_audit.queries import Filters, Queries, led_by
from troth_audit.tables import by_index, data_field, entries, mentions, of_kind, stored
from troth_contracts.ledger import Entry

PAGE = 50
SEARCHED = 5000
"""How many entries one page reads to apply the filters that no index serves."""
END = 2**53
_CANDIDATES = 500
"""How many entries that may hold some text one page folds, to see whether they do."""

_INDEXED_FIELDS = ("overall", "holdout_id")


@dataclass(frozen=True, kw_only=True)
class EntryFilter:
    type: str | None = None
    """In full, or as `<noun>.<verb>` for every version."""
    mentions: str | None = None
    actor: str | None = None
    fields: Mapping[str, str | None] = field(default_factory=dict)
    """Values in the data. The names are the caller's own, and never a reader's."""
    named: str | None = None
    """Words that are all among its names. An index serves this."""
    text: str | None = None
    """Words that are all in its data, actor, type or subject. No index serves this."""
    only_first: bool = False
    """Of the entries about one id."""
    among: Sequence[int] | None = None
    """Positions."""
    times: Filters = field(default_factory=Filters)
    after: int = 0
    before: int = END


@dataclass(frozen=True)
class Listing:
    """One page of entries, newest first."""

    entries: list[Entry]
    older: int | None = None
    """The `before` of the next page."""
    cut_short: bool = False
    """The search stopped at `older` before it had filled the page."""

    @property
    def subjects(self) -> list[str]:
        return [entry.subject for entry in self.entries]


async def newest(queries: Queries, wanted: EntryFilter, limit: int = PAGE) -> Listing:
    if wanted.named:
        span = wanted.after, wanted.before
        among = await positions_named(queries, wanted.named, wanted.type, *span, SEARCHED + 1)
        if not among:
            return Listing([])
        wanted = replace(wanted, among=among)
    # The index on type is in order within one version, so each version is read by itself.
    versions = [replace(wanted, type=each) for each in await queries.types_matching(wanted.type)]
    return merged([await _newest_of_type(queries, each, limit) for each in versions], limit)


def merged(listings: Sequence[Listing], limit: int = PAGE) -> Listing:
    """One page from the pages of several searches. It ends where the first of them ended, since
    that search may have more matches among the others' older ones."""
    older = max((listing.older or 0 for listing in listings), default=0)
    found = [entry for listing in listings for entry in listing.entries if entry.position >= older]
    found.sort(key=lambda entry: -entry.position)
    if len(found) > limit or (older and len(found) == limit):
        return Listing(found[:limit], found[limit - 1].position)
    return Listing(found, older or None, cut_short=bool(older))


async def _newest_of_type(queries: Queries, wanted: EntryFilter, limit: int) -> Listing:
    scan, lead = _scan(wanted)
    scanned = scan.limit(SEARCHED).subquery("scanned")
    equal = {
        "type": (scanned.c.type, wanted.type),
        "actor": (scanned.c.actor, wanted.actor),
        **{name: (data_field(scanned.c.body, name), v) for name, v in wanted.fields.items()},
    }
    served = {lead, "type"} if lead in _INDEXED_FIELDS else {lead}
    tests = [held == value for name, (held, value) in equal.items() if value and name not in served]
    if wanted.only_first:
        tests.append(scanned.c.aggregate_version == 1)
    words = words_in(wanted.text) or [fold(wanted.text)] if wanted.text else []
    if words:
        tests.append(_may_hold(scanned.c.body, words))
    most = _CANDIDATES if words else limit + 1
    rows = await queries.rows(
        select(scanned.c.position, scanned.c.stored)
        .where(*tests)
        .order_by(scanned.c.lead.desc(), scanned.c.position.desc())
        .limit(most),
        in_order=True,
    )
    candidates = (entry_in(row) for _, row in rows)
    found = [*islice((entry for entry in candidates if _holds(entry, words)), limit + 1)]
    if len(found) > limit:
        return Listing(found[:limit], found[limit - 1].position)
    if len(rows) == most:
        return Listing(found, rows[-1]["position"], cut_short=True)
    if tests:
        edge = scan.with_only_columns(scan.selected_columns.position).offset(SEARCHED - 1).limit(2)
        if len(last := await queries.rows(edge, in_order=True)) == 2:
            return Listing(found, last[0]["position"], cut_short=True)
    return Listing(found)


def _may_hold(body: ColumnElement[bytes], words: Sequence[str]) -> ColumnElement[bool]:
    """PostgreSQL folds only ASCII for certain, so any other text is left for `_holds` to judge."""
    escaped = func.encode(body, literal_column("'escape'"), type_=Text).collate("C")
    has_each = and_(*(func.strpos(func.lower(escaped), word) > 0 for word in words))
    return (func.octet_length(escaped) > func.octet_length(body)) | has_each


def _holds(entry: Entry, words: Sequence[str]) -> bool:
    """Its links to other entries are left out, so that a hash never finds the next entry."""
    if not words:
        return True
    parts = entry.data, entry.actor, entry.type, entry.subject
    written = fold(json.dumps(parts, ensure_ascii=False))
    return all(word in written for word in words)


def _scan(wanted: EntryFilter) -> tuple[Select[*tuple[Any, ...]], str | None]:
    """The entries that the narrowest index leads to, and the name of the filter that it serves."""
    indexes: dict[str, tuple[ColumnElement[Any], str | None]] = {
        "mentions": (mentions.c.id, wanted.mentions),
        **{n: (data_field(entries.c.body, n), wanted.fields.get(n)) for n in _INDEXED_FIELDS},
        "type": (entries.c.type, wanted.type),
        "actor": (entries.c.actor, wanted.actor),
    }
    position = mentions.c.position if wanted.mentions else entries.c.position
    scan: Select[*tuple[Any, ...]] = select(
        position, *entries.c["type", "actor", "aggregate_version", "body"], stored
    ).where(position > wanted.after, position < wanted.before)
    scan = scan.where(*wanted.times.in_time(entries.c.time))
    if wanted.among is not None:
        scan = scan.where(position == any_(literal(wanted.among, ARRAY(BigInteger))))
        return scan.add_columns(position.label("lead")).order_by(position.desc()), None
    if wanted.mentions:
        scan = scan.join_from(mentions, entries, position == entries.c.position)
    name = next((name for name, (_, value) in indexes.items() if value), None)
    matches, order = led_by(*indexes[name]) if name else led_by(entries.c.project, None)
    if name in _INDEXED_FIELDS:  # Each of these indexes covers one kind of event.
        scan = scan.where(entries.c.type == wanted.type)
    scan = scan.add_columns(lead := order.label("lead")).where(matches)
    return scan.order_by(lead.desc(), position.desc()), name


async def latest_about(
    queries: Queries, ids: Collection[str], kinds: Collection[str], *, first: bool = False
) -> dict[str, Entry]:
    """For each id that has one, the last entry of these kinds whose subject it is, or the first."""
    asked = _unnested(ids)
    # As an expression, the kind cannot draw the query away from the subject's index.
    noun, verb = (func.split_part(entries.c.type, ".", part) for part in (2, 3))
    order = entries.c.subject, entries.c.position
    latest = (
        select(stored)
        .where(by_index(entries.c.subject, asked.c.id))
        .where(func.concat_ws(".", noun, verb) == any_(literal([*kinds], ARRAY(Text))))
        .order_by(*(key if first else key.desc() for key in order))
    )
    return await _first_for_each(queries, asked, latest)


async def latest_naming(
    queries: Queries, ids: Collection[str], kind: str, name: str
) -> dict[str, Entry]:
    """For each id that has one, the last entry of this kind whose field `name` holds it."""
    asked = _unnested(ids)
    # OFFSET 0 keeps each step one probe of an index, whatever the planner's statistics say.
    named = (
        select(mentions)
        .where(by_index(mentions.c.id, asked.c.id))
        .order_by(mentions.c.id.desc(), mentions.c.position.desc())
        .offset(0)
        .correlate(asked)
        .lateral("named")
    )
    entry = (
        select(entries.c.type, entries.c.body, stored)
        .where(entries.c.position == named.c.position)
        .offset(0)
        .lateral("entry")
    )
    latest = (
        select(entry.c.stored)
        .join_from(named, entry, true())
        .where(of_kind(entry.c.type, kind), data_field(entry.c.body, name) == asked.c.id)
        .order_by(named.c.id.desc(), named.c.position.desc())
    )
    return await _first_for_each(queries, asked, latest)


async def latest_with(
    queries: Queries, values: Collection[str], kind: str, name: str
) -> dict[str, Entry]:
    """As `latest_naming`, for a field that holds no id, and has an index of its own."""
    asked = _unnested(values)
    latest = (
        select(stored)
        .where(of_kind(entries.c.type, kind), data_field(entries.c.body, name) == asked.c.id)
        .order_by(entries.c.scope.desc(), entries.c.position.desc())
    )
    return await _first_for_each(queries, asked, latest)


def _unnested(ids: Collection[str]) -> TableValuedAlias:
    return func.unnest(literal([*ids], ARRAY(Text))).table_valued("id").render_derived("asked")


async def _first_for_each(
    queries: Queries, asked: TableValuedAlias, newest_first: Select[Any]
) -> dict[str, Entry]:
    first = newest_first.limit(1).lateral("found")
    rows = await queries.rows(select(asked.c.id, first.c.stored).join_from(asked, first, true()))
    return {id_: entry_in(row) for id_, row in rows}


async def all_with(queries: Queries, kind: str, name: str, value: str) -> list[Entry]:
    """Every entry of a rare kind whose field `name` holds `value`."""
    statement = select(stored).where(
        of_kind(entries.c.type, kind), data_field(entries.c.body, name) == value
    )
    return [entry_in(row) for (row,) in await queries.rows(statement)]


async def mentioned_more_than(queries: Queries, id_: str, times: int) -> bool:
    statement = (
        _scan(EntryFilter(mentions=id_))[0]
        .with_only_columns(entries.c.position)
        .offset(times)
        .limit(1)
    )
    return bool(await queries.rows(statement))
