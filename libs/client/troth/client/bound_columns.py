"""Which columns of a table in memory are sent. The checks that need the others are made here."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from troth_contracts.columns import DatasetColumns

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Bound:
    required: Iterable[str | None]
    optional: Iterable[str | None] = ()
    """Read if the table has them."""
    case: str | None = None
    """Of a long table."""
    units: DatasetColumns | None = None
    """A dataset's columns, unless its entities are declared independent."""
    ranks: bool = False

    def of(self, frame: "pl.DataFrame", name: str) -> "pl.DataFrame":
        import polars as pl

        from troth_tables.bind.entities import refuse_unclear_dataset
        from troth_tables.bind.long import CONSULTED, LongTable
        from troth_tables.read.reader import read_table

        # Scores may be for a dataset that 0.1.0 stored with such a row, which the server knows.
        table = read_table(frame, name=name, keep_totals=self.units is None)
        optional = filter(None, [*self.optional, *(CONSULTED if self.case else ())])
        wanted = [*filter(None, self.required), *filter(table.has, optional)]
        cells = {table.find(column): table.raw(column) for column in wanted}
        if self.units:
            if self.case:
                table = LongTable.of(table, by=None, case=self.case).by_case(self.units.names(), {})
            refuse_unclear_dataset(table, self.units, ranks=self.ranks)
        return pl.DataFrame(cells)


def columns_in(bindings: Collection[str | Mapping[str, str]]) -> list[str]:
    """Each binding is a column, or a column for each class."""
    return [name for it in bindings for name in ([it] if isinstance(it, str) else it.values())]
