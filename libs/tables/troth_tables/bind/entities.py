"""Refuses a table whose rows seem to come in groups that its entity column does not name.

Rows of one customer are alike. Resampled one by one, they give too narrow an interval, and two
equal models then pass several times as often as they should.

The refusal is `entity_unclear`. It comes if an unbound column is named like an identifier (`id`,
`customer`, `user`, `account`, `patient`, `session`, `case`, `problem`, or a form such as
`storeId`), has 20 values or more, and half the units repeat an earlier value of it. A slice or a
feature counts too, if it is named after one of those nouns.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from troth_contracts.columns import DatasetColumns
from troth_contracts.errors import InvalidArgument
from troth_tables.bind.datasets import splits
from troth_tables.bind.texts import keys, present_texts
from troth_tables.names import fold, quoted
from troth_tables.read.table import Table

MIN_VALUES = 20
MIN_REPEATED_SHARE = 0.5

_NOUN = "(customer|user|account|patient|session|case|problem)"
_ID = "(id|uid|uuid|guid|identifier)"
_KEY = f"({_ID}|key|no|nr|num|number|code|ref|name|email|hash|idx|index|token|mrn)"
_RUN_TOGETHER = "(client|cust|device|item|member|order|person|product|store|subject|task)"
_A_UNIT = re.compile(rf"{_NOUN}|(.* )?{_NOUN} ?{_KEY}")
_IDENTIFIER = re.compile(
    rf"(.* )?{_ID}( \d+| hash)?|id .*|(.* )?{_RUN_TOGETHER}{_ID}|{_A_UNIT.pattern}"
)
_ENDS_IN_A_NOUN = re.compile(rf"(.* )?{_NOUN}s?")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\WA-Z\d_]+|\d+")
_NUMBER_OR_TIME = r"^[-+\d.,:/ TZ]*$"


def refuse_unclear_entity(
    table: Table,
    entity: str | None,
    bound: Iterable[str | None],
    describing: Iterable[str] = (),
    *,
    ranks: bool = False,
) -> None:
    """Raise `entity_unclear` if a column outside `bound` looks like the real unit.

    Such a column is named like an identifier, has 20 values or more, and repeats an earlier value
    on half the units. The units are the values of `entity`, or else the rows, so a column that
    only subdivides an entity is no reason to refuse. `describing` are the bound slices and
    features. There `store_id` is a category, but `customer` is still the unit. Where each entity
    `ranks` its rows, a column that varies within one names the items. For a table in memory:

        refuse_unclear_entity(read_table(frame, name="The table"), "row", ["churned", "score"])
    """
    units = None
    exempt = {fold(name) for name in bound if name}
    exempt -= {fold(name) for name in describing if _A_UNIT.fullmatch(_words(name))}
    for column, values in _identifiers(table, exempt | ({fold(entity)} if entity else set())):
        if (distinct := values.drop_nulls().n_unique()) < MIN_VALUES:
            continue
        count = values.count()
        if entity and _mostly_repeats(distinct, count):
            units = keys(table, entity) if units is None else units
            count = pl.DataFrame({"unit": units, "value": values}).drop_nulls().n_unique()
            if ranks and count > units.n_unique():
                continue
        if _mostly_repeats(distinct, count):
            what = f"values of {quoted(entity)}" if entity else "rows"
            raise InvalidArgument(
                "entity_unclear",
                f"In {table.name}, {count:,} {what} share only {distinct:,} values of the column "
                f"{quoted(column)}. Taking them as independent would make a lucky pass too likely. "
                f"If that column says who or what a row is about, give --entity {quoted(column)}. "
                f"If the {what} really are independent, add --independent. (In Python, a config or "
                "a request, these are `entity` and `independent`.)",
            )


def refuse_unclear_dataset(table: Table, columns: DatasetColumns, *, ranks: bool = False) -> None:
    """The same for a dataset: on all its rows, and on the test rows, which the rest can dilute."""
    describing = (*(columns.slices or ()), *(columns.features or ()))
    refuse_unclear_entity(table, columns.entity, columns.names(), describing, ranks=ranks)
    if columns.split:
        judged = table.filter(splits(table, columns.split) == "test")
        judged = replace(judged, name=f"the test split of {table.name}")
        refuse_unclear_entity(judged, columns.entity, columns.names(), describing, ranks=ranks)


def may_name_units(header: str) -> bool:
    """Whether a column is named like an identifier."""
    name = _words(header)
    return bool(_IDENTIFIER.fullmatch(name) or _ENDS_IN_A_NOUN.fullmatch(name))


def _words(header: str) -> str:
    return " ".join(_WORDS.findall(header)).lower()


def _mostly_repeats(distinct: int, count: int) -> bool:
    return count - distinct >= MIN_REPEATED_SHARE * count


def _identifiers(table: Table, bound: set[str]) -> Iterator[tuple[str, pl.Series]]:
    """Each unbound column that is named like an identifier, with its values as text."""
    for position, header in enumerate(table.headers):
        certain = _IDENTIFIER.fullmatch(_words(header))
        if fold(header) in bound or not may_name_units(header):
            continue
        # Taken by position, since a header that nobody bound may well stand twice.
        alone = table.cells.to_series(position).to_frame(header)
        dtype = alone.dtypes[0]
        if dtype.is_nested() or dtype.is_temporal() or dtype == pl.Object:
            continue
        nearly_unique = pl.all().approx_n_unique() > 0.9 * pl.len()
        if dtype in (pl.String, pl.Int64) and alone.select(nearly_unique).item():
            continue  # A row id, which is common and would be costly to count exactly.
        if dtype == pl.Binary:
            alone = alone.select(pl.all().bin.encode("hex"))
        values = present_texts(Table.of(table.name, alone, table.origin, table.options), header)
        # `anon_user` holds keys, where `revenue_per_user` and `last_session` hold quantities.
        if certain or not values.str.contains(_NUMBER_OR_TIME).all():
            yield header.strip(), values
