"""The models of one table, long or wide, bound as a comparison binds them and then ranked."""

from collections.abc import Sequence
from typing import Any

from troth.local.compare.long import LongColumns, widened
from troth.local.compare.table import LABEL, Columns, CompareSettings, prepare
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument, TooLarge
from troth_contracts.leaderboard import Leaderboard
from troth_judging.label_sample import LabelSample
from troth_judging.leaderboard import rank
from troth_tables.bind.entities import may_name_units
from troth_tables.bind.numbers import try_numbers
from troth_tables.bind.texts import present_texts
from troth_tables.names import listed
from troth_tables.read.harness_table import HarnessTable
from troth_tables.read.table import Table

MAX_MODELS = 1000


def rank_table(
    table: Table,
    layout: dict[str, Any],
    bound: dict[str, Any],
    models: Sequence[str],
    settings: CompareSettings,
    *,
    shared_cases: bool = False,
) -> Leaderboard:
    """`layout` holds fields of `LongColumns`, and `bound` those of `Columns` that name no scorer.

    With no `models`, every one in the table is ranked.
    """
    if len(settings.metrics or ()) > 1:
        raise InvalidArgument("invalid_option", "A leaderboard has one metric. Make one for each.")
    notes = list(table.notes) if isinstance(table, HarnessTable) else []
    is_long = isinstance(table, HarnessTable) or ("truth" not in bound and _names_models(table))
    if layout.keys() == {"case"} and not (is_long or _names_models(table)):
        bound, layout = {"entity": layout["case"], **bound}, {}
    columns = as_model({**bound, "model": "", "references": {}}, Columns)
    if layout or is_long:
        placing = as_model(layout, LongColumns)
        long = placing.placed(table, sorted(models) or None)
        first, *others = _enough(table, long.scorers)
        table, columns = widened(long, placing.value, columns, settings, others)
    else:
        if not models:
            models, passed_over = _score_columns(table, columns)
            if passed_over:
                notes.append(f"Columns that are not taken for models: {listed(passed_over)}.")
        first, *others = _enough(table, sorted(set(models)))
        scorers = {"model": first, "references": {name: name for name in others}}
        columns = columns.model_copy(update=scorers)
    terms, labels, aligned, basis = prepare(table, columns, settings, first)
    sample = LabelSample.of(terms, LABEL, labels[LABEL], aligned)
    board = rank(sample, basis.names, settings.seed, shared_cases=shared_cases)
    said = {
        "entity_column": columns.entity,
        "weight_column": columns.weight,
        "notes": (*notes, *board.notes),
    }
    return board.model_copy(update=said)


def _names_models(table: Table) -> bool:
    """Whether it has a column of models' names, so that its other columns are not models."""
    return table.has("model") and not _holds_answers(table, "model", None)


def _enough(table: Table, models: Sequence[str]) -> Sequence[str]:
    if len(models) < 2:
        raise InvalidArgument(
            "too_few_models",
            f"A leaderboard takes two models, and {table.name} gives {listed(models) or 'none'}. "
            "Give a long table's --by (`file` if each file is a model), or a wide one's --model.",
        )
    if len(models) > MAX_MODELS:
        raise TooLarge(
            "too_many_models",
            f"{table.name} has {len(models):,} models, and the limit is {MAX_MODELS:,}. Check "
            "--by, or choose some with --model.",
        )
    return models


def _score_columns(table: Table, columns: Columns) -> tuple[list[str], list[str]]:
    """A wide table's unbound columns: those that hold answers, and the rest."""
    taken = {table.find(name) for name in columns.names(table) if name}
    free = [name for name in table.columns if name not in taken]
    models = [name for name in free if _holds_answers(table, name, columns.truth)]
    return models, [name for name in free if name not in models]


def _holds_answers(table: Table, column: str, truth: str | None) -> bool:
    """Mostly numbers or the truth's classes, so that a typing error is refused and not skipped."""
    kind = table.raw(column).dtype
    if may_name_units(column) or kind.is_nested() or kind.is_temporal():
        return False
    values, unread = try_numbers(table, column, booleans=True)
    if unread is None:
        ordered = values.sort()
        numbers_the_rows = len(values) > 2 and (ordered.diff()[1:].eq_missing(1)).all()
        return not numbers_the_rows
    cells = present_texts(table, column).drop_nulls().str.to_lowercase()
    fitting = values.count()
    if truth:
        classes = present_texts(table, truth).str.to_lowercase().unique()
        fitting = max(fitting, int(cells.is_in(classes.implode()).sum()))
    return 2 * fitting >= len(cells)
