"""From a study's batches to the dataset and the scores that one look judges."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from troth_contracts.errors import DataLoss
from troth_contracts.labels import Label
from troth_contracts.report import ProvedOrder
from troth_tables.bind.datasets import sort_dataset
from troth_tables.roles import Role
from troth_tables.studies import LOOK, ROW, SALT, key_columns, scorer_prefix

_SEALED_AT = "sealed_at"


class Gathered(NamedTuple):
    dataset: pl.DataFrame
    scores: dict[str, pl.DataFrame]
    """By the scorer's id."""
    proved_order: ProvedOrder
    early_outcomes: int


def gather(
    predictions: Iterable[tuple[pl.DataFrame, datetime]],
    outcomes: Iterable[pl.DataFrame],
    look_units: Sequence[int],
    labels: Mapping[str, Label],
) -> Gathered:
    """The rows of the last of `look_units`. Each batch of predictions comes with its ledger time.

    The result does not depend on how the outcomes were ordered or batched.
    """
    units = look_units[-1]
    batches, sealed_at = zip(*predictions, strict=True)
    rows = pl.concat(batches, rechunk=True).drop(SALT)
    of_batch = pl.Series([batch.height for batch in batches]).cum_sum()
    times = pl.Series(_SEALED_AT, sealed_at, pl.Datetime("us", "UTC"))
    rows = rows.with_columns(times[of_batch.search_sorted(rows[ROW], "right")]).head(units)
    if not rows[ROW].equals(pl.int_range(units, eager=True)):
        raise _incomplete()
    supplied = pl.concat(outcomes, rechunk=True).filter(pl.col(ROW) < units)
    early, all_dated = 0, True
    for label_id, label in labels.items():
        value, when = Role.LABEL.column(label_id), Role.OUTCOME_AT.column(label_id)
        settled = supplied.filter(Role.SETTLED.column(label_id)).sort(ROW)
        if not settled[ROW].equals(rows[ROW]):
            raise _incomplete()
        # Nothing happens to a negative, so it has no date to give.
        happened = settled[value] != 0 if label.task == "binary" else settled[value].is_not_null()
        dated = settled[when].is_not_null()
        all_dated &= dated.any() and dated.filter(happened).all()
        in_time = (settled[when] >= rows[_SEALED_AT]).fill_null(True)
        early += int((~in_time).sum())
        kept = settled.select(value, *([when] if dated.any() else []))
        rows = rows.hstack(kept.select(pl.when(in_time).then(pl.col(it)) for it in kept.columns))
    look = pl.Series(look_units).search_sorted(rows[ROW], "right").cast(pl.Int16) + 1
    rows = sort_dataset(rows.drop(_SEALED_AT).with_columns(look.alias(LOOK), split=pl.lit("test")))
    scores = answers_by_scorer(rows)
    prefixes = tuple(map(scorer_prefix, scores))
    return Gathered(
        rows.select(name for name in rows.columns if not name.startswith(prefixes)),
        scores,
        "before_outcomes_occurred" if all_dated else "before_outcomes_supplied",
        early,
    )


def answers_by_scorer(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each scorer's columns of a table of predictions, as a table of scores."""
    keys = rows.select(key_columns(rows.columns)).rename({"anchor": "as_of"}, strict=False)
    scores: dict[str, pl.DataFrame] = {}
    for column in rows:
        scorer_id, _, name = column.name.partition("/")
        if name and ":" not in scorer_id:
            scores[scorer_id] = scores.get(scorer_id, keys).with_columns(column.alias(name))
    return scores


def _incomplete() -> DataLoss:
    return DataLoss(
        "study_batches_incomplete",
        "The study's batches do not give each row of the look one prediction and one outcome.",
    )
