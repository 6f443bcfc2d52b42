"""Binds a user's table as a batch of predictions or of outcomes, in the table's order."""

from collections.abc import Iterable, Mapping

import polars as pl

from troth_contracts.columns import Holds
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.studies import UNKNOWN, KeyColumns
from troth_tables.bind.classes import ClassMatcher
from troth_tables.bind.datasets import outcomes
from troth_tables.bind.duplicates import refuse_duplicates
from troth_tables.bind.scores import score_columns
from troth_tables.bind.texts import keys, present_texts, texts
from troth_tables.bind.times import times
from troth_tables.names import fold, listed, quoted
from troth_tables.read.table import Table, first
from troth_tables.roles import Role
from troth_tables.studies import scorer_prefix


class Headers:
    """Finds the column for a name: the one that `NAME=COLUMN` gives, or else the name's own."""

    def __init__(self, table: Table, renamings: Iterable[str]) -> None:
        self._table = table
        self._renamed = {fold(name): it for name, _, it in (r.partition("=") for r in renamings)}
        self._asked: set[str] = set()
        self.found: list[str] = []

    def find(self, *names: str) -> str | None:
        self._asked.update(map(fold, names))
        given = [self._renamed[fold(name)] for name in names if fold(name) in self._renamed]
        for column in given or filter(self._table.has, names):
            self.found.append(self._table.find(column))
            return column
        return None

    def get(self, what: str, *names: str) -> str:
        if (column := self.find(*names)) is None:
            raise InvalidArgument(
                "column_missing",
                f"{self._table.name} has no column {quoted(names[0])} for {what}. Its columns are "
                f"{listed(self._table.columns)}. If it has another name, give --column "
                f"{quoted(names[0] + '=COLUMN')} (`columns` in Python).",
            )
        return column

    def refuse_unused(self, names: Iterable[str]) -> None:
        if unused := self._renamed.keys() - self._asked:
            raise InvalidArgument(
                "column_name_unknown",
                f"This study has nothing called {quoted(min(unused))}. It needs {listed(names)}.",
            )


def bind_predictions(
    table: Table,
    key: KeyColumns,
    headers: Headers,
    scorers: Mapping[str, str],
    labels: Mapping[str, Label],
    slices: Iterable[str],
    *,
    holds: Holds | None = None,
    may_be_silent: str | None = None,
) -> pl.DataFrame:
    """`scorers` has each one's name by its id. Only `may_be_silent` can leave a cell empty."""
    _refuse_outcomes(table, labels, scorers.values())
    bound = _bind_keys(table, key).to_dict()
    for name in slices:
        bound[Role.SLICE.column(name)] = texts(table, headers.get("a slice", name))
    for scorer_id, scorer in scorers.items():
        for label_id, label in labels.items():
            binding = _answer_binding(headers, scorer, label, alone=len(labels) == 1)
            column = binding if isinstance(binding, str) else min(binding.values())
            for answers in score_columns(table, label_id, label, binding, holds):
                if scorer_id != may_be_silent and (row := first(answers.is_null())) is not None:
                    raise InvalidArgument(
                        "scores_incomplete",
                        f"{table.where(row, column)} is empty, and every scorer must answer every "
                        "row. Nothing was sealed. Fill it in.",
                    )
                bound[scorer_prefix(scorer_id) + answers.name] = answers
    headers.refuse_unused(scorers.values())
    return pl.DataFrame(bound)


def _answer_binding(
    headers: Headers, scorer: str, label: Label, *, alone: bool
) -> str | dict[str, str]:
    """SCORER:LABEL, or SCORER for an only label. Probabilities add :CLASS."""
    names = [*([scorer] if alone else []), f"{scorer}:{label.name}"]
    what = f"the predictions of {scorer!r}"
    if label.task == "multiclass" and label.classes:
        by_class = {it: [f"{name}:{it}" for name in names] for it in label.classes}
        if headers.find(*by_class[label.classes[0]]):
            return {it: headers.get(what, *columns) for it, columns in by_class.items()}
    return headers.get(what, *names)


def _refuse_outcomes(table: Table, labels: Mapping[str, Label], scorers: Iterable[str]) -> None:
    """A column that is empty or constant tells nothing, as when nobody has churned yet."""
    for name in {label.name for label in labels.values()} - set(scorers):
        if table.has(name) and present_texts(table, name).drop_nulls().n_unique() > 1:
            raise InvalidArgument(
                "outcomes_with_predictions",
                f"{table.name} has a column {quoted(name)}, so these predictions would not come "
                "before their outcomes. Nothing was sealed. Judge known outcomes as a dataset. If "
                "the column holds something else, rename it or leave it out.",
            )


def bind_outcomes(
    table: Table,
    key: KeyColumns,
    headers: Headers,
    labels: Mapping[str, Label],
    outcome_at: str | None,
) -> pl.DataFrame:
    """The table may lack all labels but one. An empty cell settles nothing."""
    frame = _bind_keys(table, key)
    columns = {label_id: headers.find(label.name) for label_id, label in labels.items()}
    headers.refuse_unused(label.name for label in labels.values())
    if not any(columns.values()):
        headers.get("the outcomes", *(label.name for label in labels.values()))
    when = times(table, outcome_at, required=False) if outcome_at else None
    for label_id, label in labels.items():
        column = columns[label_id]
        values = outcomes(table, column, label) if column else pl.Series([None] * table.height)
        frame = with_outcomes(frame, label_id, label, values, values.is_not_null(), when)
    return frame


def with_outcomes(
    frame: pl.DataFrame,
    label_id: str,
    label: Label,
    values: pl.Series | float | None,
    settled: pl.Series,
    when: pl.Series | None = None,
) -> pl.DataFrame:
    """One label's columns, in the types that every batch of the study has."""
    dtype = {"binary": pl.Int8, "multiclass": pl.Int16}.get(label.task, pl.Float64)
    dated = pl.lit(when).cast(pl.Datetime("us", "UTC"))
    return frame.with_columns(
        pl.when(settled).then(pl.lit(values).cast(dtype)).alias(Role.LABEL.column(label_id)),
        pl.when(settled).then(dated).alias(Role.OUTCOME_AT.column(label_id)),
        settled.alias(Role.SETTLED.column(label_id)),
    )


def rest_of(label: Label, rest: str) -> int | None:
    """The class that closing gives a row with no outcome, or None for unknown."""
    if (index := ClassMatcher(label).declared(rest)) is not None and fold(rest) != UNKNOWN:
        return index
    if fold(rest) != UNKNOWN:
        raise InvalidArgument(
            "unknown_class",
            f"{quoted(rest)} is not a class of {label.name!r}. For the rest, choose from "
            f"{listed([*(label.classes or ()), UNKNOWN])}.",
        )
    return None


def _bind_keys(table: Table, key: KeyColumns) -> pl.DataFrame:
    bound = {"entity": keys(table, key.entity)}
    if key.anchor:
        bound["anchor"] = times(table, key.anchor)
    frame = pl.DataFrame(bound)
    advice = "Keep one." if key.anchor else "Keep one, or if entities recur, give --anchor."
    refuse_duplicates(table, frame, advice, key.entity)
    return frame
