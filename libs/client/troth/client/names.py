"""Names wherever ids work. A name that fits several records is never guessed at."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

from pydantic import BaseModel

from troth.client.calls import Steps
from troth.client.steps import pages
from troth_contracts.errors import InvalidArgument, NotFound

Ref: TypeAlias = str | BaseModel
"""A name, an id, or a record that an earlier call returned. A model may be `NAME@VERSION`."""

Row: TypeAlias = dict[str, Any]

_ID = re.compile(r"[a-z]{3}_[0-9a-f]{32}")
_MOST_SHOWN = 10


def id_of(kind: str, ref: Ref) -> str | None:
    """None for a name."""
    if isinstance(ref, str):
        return ref.strip() if _ID.fullmatch(ref.strip()) else None
    if not (found := getattr(ref, _id_field(kind), None)):
        raise InvalidArgument(
            "wrong_record", f"Give a {_one(kind)}'s name, id or record, not a {type(ref).__name__}."
        )
    return str(found)


def name_and_version(text: str) -> tuple[str, str | None]:
    name, _, version = text.rpartition("@")
    return (name, version) if name and version else (text, None)


def resolve(kind: str, ref: Ref | None, **filters: str | None) -> Steps[str]:
    """The id of a record in the collection /v1/<kind>. With no `ref`, of its only record."""
    if ref is not None and (known := id_of(kind, ref)):
        return known
    name = None if ref is None else str(ref)
    rows = yield from matches(kind, name, **filters)
    if not rows and name and any(filters.values()) and (others := (yield from matches(kind, name))):
        wanted = " and ".join(f"{field} {it}" for field, it in filters.items() if it)
        raise NotFound(
            "name_unknown",
            f"No {kind[:-1]} called {name!r} has {wanted}. These have that name:"
            + "".join(f"\n  {_describe(row, kind)}" for row in others[:_MOST_SHOWN]),
        )
    if not rows:
        raise (yield from unknown(kind, name))
    return only(kind, name, rows)


def id_filters(**refs: Ref | None) -> Steps[dict[str, str]]:
    """Such as `model_id` for `model`, of each that is given."""
    ids = {}
    for noun, ref in refs.items():
        if ref is not None:
            ids[f"{noun}_id"] = yield from resolve(f"{noun}s", ref)
    return ids


def matches(kind: str, name: str | None, **filters: str | None) -> Steps[list[Row]]:
    """Every record that fits, on however many pages: the oldest may be the one that is meant."""
    if name is None:
        rows = yield from pages(f"/v1/{kind}", None, **filters)
        rows = [row for row in rows if not _is_of_a_study(row)]
    else:
        rows = yield from pages(f"/v1/{kind}", None, name=name.strip(), **filters)
        stem, version = name_and_version(name)
        if not rows and version and kind == "models":
            rows = yield from pages("/v1/models", None, name=stem, version=version, **filters)
    # A protocol that was withdrawn and declared again leaves its name to its successor.
    return [row for row in rows if not row.get("withdrawal")] or rows


def only(kind: str, name: str | None, rows: Sequence[Row]) -> str:
    if len(rows) == 1:
        return _row_id(rows[0], kind)
    listing = "".join(f"\n  {_describe(row, kind)}" for row in rows[:_MOST_SHOWN])
    more = f"\n  and {len(rows) - _MOST_SHOWN} older" if len(rows) > _MOST_SHOWN else ""
    if name is None:
        raise InvalidArgument(
            "choice_required",
            f"Say which {_one(kind)} you mean with --{_one(kind)} (in Python, {_one(kind)}=), "
            f"by name or id:{listing}{more}",
        )
    raise InvalidArgument(
        "ambiguous_name", f"{name!r} fits {len(rows)} {kind}. Use one of the ids:{listing}{more}"
    )


def unknown(kind: str, name: str | None) -> Steps[NotFound]:
    newest = yield from pages(f"/v1/{kind}", _MOST_SHOWN)
    names = ", ".join(dict.fromkeys(map(full_name, newest)))
    wanted = "fits" if name is None else f"is called {name!r}"
    advice = f"The newest are: {names}." if names else "There are none yet: add one first."
    return NotFound("name_unknown", f"No {_one(kind)} {wanted}. {advice}")


def _is_of_a_study(row: Row) -> bool:
    """A study's own model and datasets are never taken for the server's only one."""
    return bool(row.get("study")) or str(row.get("dataset_id")).startswith("std_")


def _one(kind: str) -> str:
    return "study" if kind == "studies" else kind[:-1]


def _id_field(kind: str) -> str:
    return f"{_one(kind)}_id"


def _row_id(row: Row, kind: str) -> str:
    if kind == "scorers":
        return str(row.get("model_id") or row["comparator_id"])
    return str(row[_id_field(kind)])


def full_name(row: Row) -> str:
    return "@".join(filter(None, (row.get("name"), row.get("version"))))


def _describe(row: Row, kind: str) -> str:
    telling = [
        f"{field} {row[field]}"
        for field in ("task", "classes", "dataset_id")
        if row.get(field) and field != _id_field(kind)
    ]
    added = f"added {row['created_at'][:19]}Z by {row['actor']}"
    return "  ".join([_row_id(row, kind), full_name(row), added, *telling])
