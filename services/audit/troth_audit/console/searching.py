"""Entries by the words of a name, or by their hash. Indexes serve both, over the whole ledger."""

from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    FromClause,
    LargeBinary,
    Text,
    cast,
    func,
    intersect,
    literal,
    literal_column,
    select,
    true,
    union,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from troth_audit.names import query_terms
from troth_audit.queries import Queries
from troth_audit.tables import PROJECT, entries, names
from troth_contracts.events import kind_of
from troth_ledger.merkle import HASH_BYTES

_LENDING = ("label.declared", "comparator.declared", "dataset.linked")
"""Their words also find the protocols and datasets that hold their subject's id."""
_BORROWING = (None, "protocol.declared", "dataset.built", "dataset.requested")


async def positions_named(
    queries: Queries, words: str, type_: str | None, after: int, before: int, limit: int
) -> list[int]:
    """The newest entries that have every one of the words in their names, in any order."""
    kind = type_ and kind_of(type_ if type_.startswith("troth.") else f"troth.{type_}.v1")
    if not (terms := query_terms(words)) or (type_ and not kind):
        return []
    found = intersect(*(_having(term, kind) for term in terms)).subquery("found")
    position = found.c.position + 0  # As an expression, it cannot draw the query to its own index.
    statement = select(position).where(position > after, position < before)
    return [at for (at,) in await queries.rows(statement.order_by(position.desc()).limit(limit))]


def _having(term: str, kind: str | None) -> CompoundSelect[Any]:
    of_kind = f"'kind/{kind}' & " if kind else ""
    own = select(names.c.position).where(_matches(names, literal(of_kind + term)))
    if kind not in _BORROWING:
        return union(own)
    lender, borrower = names.alias(), names.alias()
    lending = " | ".join(f"'kind/{each}'" for each in _LENDING)
    subject = select(entries.c.subject).where(entries.c.position == lender.c.position)
    lent = func.quote_literal("id/" + subject.correlate(lender).scalar_subquery(), type_=Text)
    # OFFSET 0 keeps each step one probe of the index, whatever the planner's statistics say.
    borrowed = select(borrower.c.position).where(_matches(borrower, of_kind + lent)).offset(0)
    each = borrowed.correlate(lender).lateral()
    return union(
        own,
        select(each.c.position)
        .join_from(lender, each, true())
        .where(_matches(lender, literal(f"({lending}) & {term}"))),
    )


def _matches(table: FromClause, query: ColumnElement[str]) -> ColumnElement[bool]:
    in_project = "'project/" + PROJECT + "' & " + query
    return table.c.lexemes.bool_op("@@")(cast(in_project, TSQUERY))


async def position_hashed(queries: Queries, hash_: bytes) -> int | None:
    def first(length: int) -> ColumnElement[bool]:
        start = func.substring(entries.c.tower, literal_column("1"), literal_column(str(length)))
        return start == literal(hash_[:length], LargeBinary)

    rows = await queries.rows(select(entries.c.position).where(first(8), first(HASH_BYTES)))
    return rows[0][0] if rows else None
