"""One project's part of the tables and views, as SQLAlchemy Core sees it.

The migrations define them. No statement that is built from these can run without a project, which
`Queries.rows` alone supplies.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    DateTime,
    LargeBinary,
    Subquery,
    TableClause,
    Text,
    and_,
    bindparam,
    column,
    func,
    literal_column,
    select,
    table,
)

from troth_audit.checked_rows import COLUMNS, DESCRIBING
from troth_contracts.audit import Attempt, SubjectState

PROJECT = bindparam("project", type_=Text)
LAUNCHES = [f"{job}.requested" for job in ("evaluation", "trial", "backtest", "injection_test")]


def _table(name: str, *columns: str) -> TableClause:
    types: dict[str, Any] = {
        "position": BigInteger,
        "until_position": BigInteger,
        "time": DateTime(timezone=True),
        "body": LargeBinary,
    }
    return table(name, *(column(each, types.get(each, Text)) for each in columns))


def by_index(indexed: ColumnElement[Any], value: str | ColumnElement[Any]) -> ColumnElement[bool]:
    """`indexed = value`, written as a range. A query that also sorts on `indexed` can then be
    served by that index alone, and never by a walk along the whole ledger."""
    bound = bindparam(None, value, Text) if isinstance(value, str) else value
    return indexed.between(bound, bound)


def _in_project(name: str, *columns: str) -> Subquery:
    """`scope` is the project as it follows a type or an actor in their indexes. To read one of
    those in order, match its first key with `=`, and sort on `scope`."""
    whole = _table(name, *columns, "project")
    scope = whole.c.project + literal_column("''", Text)
    return select(whole, scope.label("scope")).where(by_index(scope, PROJECT)).subquery(name)


_DESCRIBING = [name for name in DESCRIBING if name != "project"]
entries = _in_project("ledger", *_DESCRIBING, "tower", "body")
timeline = _in_project("timeline", "timeline_of", "position")
lineage = _in_project("lineage", "lineage_of", "position")
attempts = _in_project("attempts", *Attempt.model_fields)
states = _in_project("states", *SubjectState.model_fields, "until_position")
mentions = _table("mentions", "position", "id")
"""Of every project, so use it only to lead to rows of the others."""
names = _table("names", "position", "lexemes")
"""Of every project too. See `troth_audit.names`."""
stored = func.row(*(entries.c[name] for name in COLUMNS)).label("stored")
"""A whole row of `entries`, for `entry_in`. Never select a body without it."""


def type_range(kind: str) -> tuple[str, str]:
    """The types of a kind's versions are those that sort between these two."""
    return f"troth.{kind}.v", f"troth.{kind}.w"


def of_kind(type_: ColumnElement[Any], kind: str) -> ColumnElement[bool]:
    """Whether a type is any version of `<noun>.<verb>`."""
    low, high = type_range(kind)
    return and_(type_ > low, type_ < high)


def data_field(body: ColumnElement[Any], name: str) -> ColumnElement[str]:
    """A top-level field of an entry's data as it was written, in the form that is indexed."""
    return func.data_field(body, name, type_=Text).collate("C")
