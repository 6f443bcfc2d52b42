"""A column as the classes of a label.

Classes, like column names, match whatever their case and surrounding spaces, unless that makes
two alike. The class `1` also matches `1.0` and `TRUE`, and in a label of Booleans `t`, `y` and
`yes`. Any other value is `unknown_class`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.texts import MISSING, texts
from troth_tables.names import Names, fold, listed
from troth_tables.read.table import Table

if TYPE_CHECKING:
    from troth_contracts.labels import Label

_NUMBER = re.compile(r"[-+]?\d{1,30}(?:[.,]0{1,2}|\.\d{1,30})?(?:e[-+]?\d{1,3})?", re.ASCII)
_TRUTH_VALUES = {"1": True, "true": True, "t": True, "0": False, "false": False, "f": False}
_ANSWERS = {**_TRUTH_VALUES, "yes": True, "y": True, "no": False, "n": False}
_NO_VALUE = (*MISSING, "nan")


def _quantity(value: str) -> Decimal | str:
    """What stays the same when pandas or a spreadsheet rewrites 1 as 1.0 or TRUE."""
    text = {"true": "1", "false": "0"}.get(fold(value), fold(value))
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def same_class(one: str, other: str) -> bool:
    return _quantity(one) == _quantity(other)


class ClassMatcher:
    def __init__(self, label: Label) -> None:
        spellings = {name: index for index, name in enumerate(label.classes or ())}
        spellings |= dict.fromkeys(label.negative_values or (), 0)
        spellings |= dict.fromkeys(label.positive_values or (), 1)
        self.spellings = list(spellings)
        self.rest_is_negative = bool(label.positive_values and not label.negative_values)
        self._indices = list(spellings.values())
        self._names = Names(self.spellings)
        self._quantities: dict[Decimal | str, set[int]] = {}
        for name, index in spellings.items():
            self._quantities.setdefault(_quantity(name), set()).add(index)
        self._booleans = _boolean_classes(label, spellings)

    def declared(self, value: str) -> int | None:
        """The one class that the label declares this value to mean."""
        found = {self._indices[at] for at in self._names.matches(value)}
        found = found or self._quantities.get(_quantity(value), set())
        if not found and fold(value) in _ANSWERS:
            return self._booleans.get(_ANSWERS[fold(value)])
        return min(found) if len(found) == 1 else None


def _boolean_classes(label: Label, spellings: dict[str, int]) -> dict[bool, int]:
    """The classes of true and false, if the label's outcomes are Booleans, however spelt."""
    names = (
        (*label.positive_values, *(label.negative_values or ())) if label.positive_values else ()
    )
    names = names or tuple(spellings)
    meanings = {_TRUTH_VALUES.get(fold(name)): spellings[name] for name in names}
    # F alone is more likely a sex or a grade.
    if label.task != "binary" or None in meanings or [*map(fold, names)] == ["f"]:
        return {}
    return {bool(meaning): index for meaning, index in meanings.items()}


def classes(table: Table, column: str, label: Label) -> pl.Series:
    """Indices into the label's classes (Int8 if binary, else Int16), null for an empty cell."""
    cells = table.raw(column)
    if not (cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Boolean, pl.Float64)):
        cells = texts(table, column)
    # Only the first row with each value is read.
    is_first = cells.is_first_distinct()
    firsts = table.only(column).filter(is_first)
    matcher = ClassMatcher(label)
    indices: list[int | None] = []
    for row, value in enumerate(texts(firsts, column)):
        index = None if value is None else matcher.declared(value)
        if index is None and value is not None and fold(value) not in _NO_VALUE:
            if not matcher.rest_is_negative:
                raise InvalidArgument(
                    "unknown_class",
                    f"{firsts.cell(row, column)} is not a class of {label.name!r}, which has "
                    f"{listed(matcher.spellings)}. Correct the value, or declare a label with it.",
                )
            index = 0
        indices.append(index)
    dtype = pl.Int8 if label.task == "binary" else pl.Int16
    return cells.replace_strict(cells.filter(is_first), pl.Series(indices, dtype=dtype))


def distinct_classes(table: Table, column: str) -> list[str]:
    """The classes that a column holds, in order, each in its commonest spelling."""
    counts = texts(table, column).drop_nulls().alias("value").value_counts()
    commonest_first = counts.sort("count", "value", descending=[True, False])["value"]
    spellings: dict[Decimal | str, str] = {}
    for value in commonest_first:
        if fold(value) not in _NO_VALUE:
            spellings.setdefault(_quantity(value), value)
    return in_class_order(spellings.values())


def in_class_order(names: Iterable[str]) -> list[str]:
    """Numbers by value, as in scikit-learn, and then text by code point."""

    def place(name: str) -> tuple[bool, Decimal | str]:
        quantity = _quantity(name)
        return (False, quantity) if isinstance(quantity, Decimal) else (True, name)

    return sorted(names, key=place)
