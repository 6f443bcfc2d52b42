"""Which rows a slice holds."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument, TooLarge
from troth_contracts.evidence import SliceValues
from troth_contracts.protocol import DeclaredCriterion, ProtocolTerms
from troth_domain.criteria import BLANK, ComparisonKey, declared, fewest_units
from troth_judging.inputs import Aligned, Array

MAX_SLICE_VALUES = 200


class Part(NamedTuple):
    """The targets on which a criterion is measured. With no columns, it is the whole split."""

    where: tuple[tuple[str, str], ...] = ()
    """Values as a protocol writes them, which match whatever their case."""
    or_blank: bool = False
    exactly: tuple[tuple[str, str], ...] = ()
    """Values as the data holds them."""
    min_units: int | None = None

    @property
    def columns(self) -> list[str]:
        return [column for column, _ in (*self.where, *self.exactly)]


def parts_of(terms: ProtocolTerms, key: ComparisonKey) -> tuple[Part, ...]:
    """The targets of one of `criteria`: two sets for a gap between two values, and else one."""
    one, scope = declared(terms, key), key.scope
    if scope is None or not one.columns:
        return (Part(),)
    each = ((one.each, scope.each),) if one.each and scope.each is not None else ()
    where = tuple(sorted((one.where or {}).items()))
    part = Part(where, bool(scope.or_blank), each, fewest_units(terms, one))
    if one.gap and scope.pair:
        return tuple(part._replace(exactly=(*each, (one.gap, value))) for value in scope.pair)
    return (part,)


def missing_column(aligned: Aligned, one: DeclaredCriterion) -> str | None:
    return next((column for column in one.columns if not aligned.has_slice(column)), None)


def rows_in(aligned: Aligned, part: Part) -> Array:
    return np.flatnonzero(_is_in(aligned, part).to_numpy())


def slice_values(terms: ProtocolTerms, aligned: Aligned) -> tuple[SliceValues, ...]:
    """What `where`, `each` and `gap` find in the data. No outcome is read."""
    found = []
    for place, one in enumerate(terms.criteria or ()):
        if not one.columns or missing_column(aligned, one):
            continue
        named = Part(tuple((one.where or {}).items()))
        possible = _is_in(aligned, named._replace(or_blank=True))
        each, gap = (
            sorted(it or BLANK for it in _values(_cells(aligned, column).filter(possible)))
            if column
            else ()
            for column in (one.each, one.gap)
        )
        blanks = bool(possible.sum() > _is_in(aligned, named).sum())
        found.append(SliceValues(criterion=place, each=tuple(each), gap=tuple(gap), blanks=blanks))
    return tuple(found)


def _is_in(aligned: Aligned, part: Part) -> pl.Series:
    chosen = pl.repeat(True, aligned.rows.height, eager=True)
    for name, wanted in part.where:
        # Cells have their accents composed when they are read.
        cells, folded = _cells(aligned, name), unicodedata.normalize("NFC", wanted).casefold()
        spellings = [it for it in _values(cells) if it and it.casefold() == folded]
        chosen &= cells.is_in([*spellings, BLANK] if part.or_blank else spellings)
    for name, value in part.exactly:
        chosen &= _cells(aligned, name) == value
    return chosen


def _cells(aligned: Aligned, name: str) -> pl.Series:
    return aligned.slice_column(name).cast(pl.String).fill_null(BLANK)


def rows_where(aligned: Aligned, where: Mapping[str, str]) -> Array:
    chosen = np.ones(aligned.rows.height, dtype=bool)
    for name, wanted in where.items():
        column = aligned.slice_column(name)
        spellings = [v for v in _values(column) if v and v.casefold() == wanted.casefold()]
        if not spellings:
            raise InvalidArgument(
                "slice_value_not_in_dataset",
                f"The protocol has a slice where {name} is {wanted!r}, and no target has that "
                "value. Check its spelling in the protocol and in the dataset.",
            )
        chosen &= column.is_in(spellings).fill_null(False).to_numpy()
    return np.flatnonzero(chosen)


def rows_by_value(aligned: Aligned, name: str) -> list[tuple[str | None, Array]]:
    """Each value of a slice column, in order, with its rows. Blank cells are a value too."""
    column = aligned.slice_column(name).alias("value")
    _values(column)
    groups = column.to_frame().with_row_index().group_by("value").agg("index").sort("value")
    rows = (indices.to_numpy() for indices in groups["index"])
    return list(zip(groups["value"], rows, strict=True))


def _values(column: pl.Series) -> list[str | None]:
    values = column.unique()
    if len(values) > MAX_SLICE_VALUES:
        raise TooLarge(
            "too_many_slice_values",
            f"A slice column has {len(values):,} different values, and the limit is "
            f"{MAX_SLICE_VALUES}. Group them into bands, such as age ranges.",
        )
    return values.to_list()
