"""One scorer's rows of a long table, as a table of scores with a row for each target."""

from collections.abc import Mapping

from troth_contracts.columns import ScoreColumns
from troth_contracts.labels import Label
from troth_tables.bind.datasets import declared_label
from troth_tables.bind.long import LongTable, samples_header
from troth_tables.read.table import Table


def one_row_for_each_case(
    table: Table, columns: ScoreColumns, labels: Mapping[str, Label], anchor: str | None = None
) -> Table:
    """The bound columns keep their names. Rows at several `anchor` times are never averaged."""
    assert columns.case
    only = [columns.name] if columns.by and columns.name else None
    long = LongTable.of(table, by=columns.by, case=columns.case, where=columns.where, only=only)
    added = {}
    for label_id, binding in columns.labels.items():
        label = declared_label(labels, label_id)
        for column in [binding] if isinstance(binding, str) else binding.values():
            [answers] = long.answers(column, label.task)
            added[table.find(column)] = answers.values
            if answers.samples is not None:
                added[samples_header(table.find(column))] = answers.samples
    times = [anchor] if anchor and table.has(anchor) else []
    describing = filter(None, (columns.entity, columns.target, columns.as_of, *times))
    return long.by_case(list(describing), added)
