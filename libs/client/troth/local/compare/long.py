"""A long table's scorers as the columns that a comparison binds."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from troth.local.compare.classes import EACH_CLASS, fitting_columns
from troth.local.compare.label import task_of
from troth.local.compare.marks import by_scorer
from troth.local.compare.table import Columns, CompareSettings, compare_table
from troth_contracts.base import Contract
from troth_contracts.protocol import MODEL
from troth_contracts.report import Report
from troth_metrics.scored import Task
from troth_tables.bind.long import LongTable, samples_header
from troth_tables.read.table import Table


class LongColumns(Contract):
    """The columns of a table with a row for each sample, and the rows to keep."""

    by: str = "model"
    case: str = "case"
    value: str = "score"
    where: dict[str, str] = {}

    def placed(self, table: Table, only: Sequence[str] | None = None) -> LongTable:
        return LongTable.of(table, by=self.by, case=self.case, where=self.where, only=only)


def compare_long(
    table: Table, layout: LongColumns, columns: Columns, settings: CompareSettings
) -> Report:
    """As `compare_table`, where the model and references of `columns` are values of `by`."""
    long = layout.placed(table, [columns.model, *columns.references.values()])
    wide, bound = widened(long, layout.value, columns, settings, list(columns.references))
    return compare_table(wide, bound, settings, long.scorers[0])


def widened(
    long: LongTable, value: str, columns: Columns, settings: CompareSettings, names: Sequence[str]
) -> tuple[Table, Columns]:
    """A row for each case, with the first scorer as the model and the rest under these `names`."""
    added, bound = scorer_columns(long, value, columns, settings, names)
    return cases_with(long, [columns], added), bound


def cases_with(
    long: LongTable, columns: Iterable[Columns], added: Mapping[str, pl.Series]
) -> Table:
    """The columns that describe a case, and those that were `added` for its scorers."""
    unscored = (
        one.model_copy(update={"model": "", "references": {}, "human": {}}) for one in columns
    )
    describing = dict.fromkeys(name for one in unscored for name in one.names(long.table) if name)
    return long.by_case(list(describing), dict(added))


def scorer_columns(
    long: LongTable, value: str, columns: Columns, settings: CompareSettings, names: Sequence[str]
) -> tuple[dict[str, pl.Series], Columns]:
    """Each scorer's `value` for every case, by header, and the columns bound to those headers."""
    table = long.table
    by_class = EACH_CLASS in value
    sources = list(fitting_columns(table, value).values()) if by_class else []
    task = _task(long, value, columns, settings)
    added, samples = {}, {}
    for source in sources or [value]:
        found = long.answers(source, task)
        for scorer, answers in zip(long.scorers, found, strict=True):
            added[header := _header(source, scorer)] = answers.values
            if answers.samples is not None:
                samples[header] = samples_header(header)
                added[samples[header]] = answers.samples
    model, *references = (_header(value, scorer) for scorer in long.scorers)
    marks = _marks(long, columns.human, names)
    added |= {column.name: column for column in marks.values()}
    bound = {
        "human": {name: column.name for name, column in marks.items()},
        "model": model,
        "references": dict(zip(names, references, strict=True)),
        "entity": columns.entity or long.case,
        "samples": samples,
    }
    return added, columns.model_copy(update=bound)


def _marks(long: LongTable, human: Mapping[str, str], names: Sequence[str]) -> dict[str, pl.Series]:
    """Each scorer's mean of its marked samples. A column with no name holds every scorer's."""
    if not human:
        return {}
    scorers = (MODEL, *names)
    known = {MODEL: MODEL} | dict(zip(long.scorers, scorers, strict=True))
    known |= {name: name for name in names}
    chosen = dict.fromkeys(scorers, human[""]) if [*human] == [""] else by_scorer(human, known)
    found = {column: long.answers(column, blanks_skipped=True) for column in {*chosen.values()}}
    return {
        name: found[chosen[name]][at].values.alias(f"human marks of {long.scorers[at]}")
        for at, name in enumerate(scorers)
    }


def _header(value: str, scorer: str) -> str:
    return f"{value} of {scorer.replace(EACH_CLASS, '(class)')}"


def _task(long: LongTable, value: str, columns: Columns, settings: CompareSettings) -> Task:
    if columns.truth is None:
        return "measure"
    task = settings.task or ("binary" if settings.positive else None)
    metrics, by_class = settings.metrics or (), EACH_CLASS in value
    return task or task_of(long.table, columns.truth, metrics, by_class, lambda: False)
