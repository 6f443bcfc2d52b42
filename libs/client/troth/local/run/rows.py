"""A run's table, bound as `troth compare` binds one, and held to the definition's table schema."""

from dataclasses import dataclass

import polars as pl

from troth.local.compare.table import LABEL, Columns, LabelColumns, bind
from troth.local.run.quality import REFERENCE
from troth_contracts.definitions import TableSchema
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.local_runs import RunColumns
from troth_contracts.protocol import MODEL
from troth_judging.inputs import ONLY_RUN, Aligned
from troth_tables.bind.datasets import splits
from troth_tables.bind.duplicates import refuse_duplicates
from troth_tables.bind.entities import refuse_unclear_entity
from troth_tables.bind.texts import keys
from troth_tables.read.table import Table
from troth_tables.roles import Role

OUTCOME = Role.LABEL.column(LABEL)


@dataclass(frozen=True)
class Rows:
    aligned: Aligned
    fingerprint: str
    seen_entities: int
    """Test entities that also have rows in another split."""

    @property
    def targets(self) -> pl.DataFrame:
        return self.aligned.rows

    @property
    def scores(self) -> dict[str, pl.DataFrame]:
        return {scorer: runs[ONLY_RUN] for scorer, runs in self.aligned.answers.items()}

    @property
    def units(self) -> pl.Series:
        """A code for each row's unit."""
        if "entity" in self.targets:
            return self.targets["entity"].rle_id()
        return pl.int_range(self.targets.height, eager=True)

    def complete(self) -> pl.Series:
        """Which rows have an outcome and every score."""
        columns = [frame.to_series() for frame in self.scores.values()]
        columns += [self.targets[OUTCOME]] if OUTCOME in self.targets else []
        return pl.select(pl.all_horizontal(c.is_not_null() for c in columns)).to_series()


def bind_rows(
    table: Table,
    columns: RunColumns,
    label: Label,
    as_written: Label,
    schema: TableSchema,
    *,
    independent: bool,
) -> Rows:
    """`label` has the definition's classes, and `as_written` has them as the table writes them."""
    seen = 0
    if columns.split:
        is_test = splits(table, columns.split) == "test"
        if not is_test.any():
            raise InvalidArgument(
                "split_empty", f"{table.name} has no test row. Add some, or leave `split` out."
            )
        if columns.entity:
            entities = keys(table, columns.entity)
            tested = entities.filter(is_test).unique()
            seen = int(tested.is_in(entities.filter(~is_test).implode()).sum())
        table = table.filter(is_test)
    if columns.entity and schema.rows_per_entity == "one":
        identity = keys(table, columns.entity).to_frame("entity")
        refuse_duplicates(table, identity, "The definition allows one row for each entity.")
    bound = Columns(
        **columns.model_dump(include={"truth", "model", "entity", "weight", "slices", "holds"}),
        references={REFERENCE: columns.reference} if columns.reference else {},
    )
    rows = Rows(*bind(table, {LABEL: LabelColumns(as_written, bound, label)}), seen)
    if not independent:
        names = [columns.split, *bound.names(table)]
        ranks = label.task == "ranking"
        refuse_unclear_entity(table, columns.entity, names, bound.slices.values(), ranks=ranks)
    for scorer, scores in rows.scores.items():
        _check_values(scores, schema, columns.model if scorer == MODEL else columns.reference)
    return rows


def _check_values(scores: pl.DataFrame, schema: TableSchema, column: str | None) -> None:
    if schema.values == "any":
        return
    for values in scores:
        allowed = values.is_between(0, 1) & values.dtype.is_float()
        if schema.values == "zero_or_one":
            allowed = (values == 0) | (values == 1)
        if not allowed.all():
            wanted = "0 or 1" if schema.values == "zero_or_one" else "a probability"
            raise InvalidArgument(
                "values_not_as_defined",
                f"The definition wants each value of {column!r} to be {wanted}, and one is "
                f"{values.filter(~allowed)[0]:g}. Correct it, or use another definition.",
            )
