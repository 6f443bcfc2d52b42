"""The label that a column of outcomes implies. What could be read two ways is asked.

- 0 and 1, -1 and 1, false and true, f and t, no and yes, or n and y are binary, with the second
  positive. Two other values need `--positive`.
- More than two values with `--positive` are binary. `--negative` must list the rest, so that a
  typing error is not read as a negative.
- More than two words are multiclass.
- Up to 20 different whole numbers are refused as unclear, unless `--task` or `--metric` settles it.
  Other numbers are a regression.
- Grades of relevance need `--task ranking`, or a metric of that task.
"""

from collections.abc import Callable, Sequence
from typing import Any

from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_metrics.catalog import METRICS
from troth_metrics.scored import Task
from troth_tables.bind.classes import ClassMatcher, distinct_classes
from troth_tables.bind.numbers import numbers, try_numbers
from troth_tables.names import fold, listed
from troth_tables.read.table import Table

_NO_THEN_YES = (("0", "1"), ("false", "true"), ("no", "yes"), ("-1", "1"), ("n", "y"), ("f", "t"))
_MOST_CLASSES_GUESSED = 100
_MOST_CODES = 20
NO_CLASS = "(none of these)"


def task_of(
    table: Table,
    truth: str | None,
    metrics: Sequence[str],
    by_class: bool,
    has_more_classes: Callable[[], bool],
) -> Task:
    """`by_class`: the scorers give a probability for each class."""
    if truth is None:
        return "measure"
    if unknown := [metric for metric in metrics if metric not in METRICS]:
        raise InvalidArgument("unknown_metric", METRICS.why_unknown(unknown[0]))
    if any(METRICS[metric].tasks == ("ranking",) for metric in metrics):
        return "ranking"
    fitting: list[Task] = [
        task
        for task in ("binary", "multiclass", "regression")
        if all(task in METRICS[metric].tasks for metric in metrics)
        and not (by_class and task == "regression")
    ]
    if len(fitting) == 1:
        return fitting[0]
    values, unread = try_numbers(table, truth)
    count = values.drop_nulls().n_unique()
    if unread is not None:
        if count > _MOST_CLASSES_GUESSED:
            numbers(table, truth)  # Refuses the cell that is no number.
        count = len(distinct_classes(table, truth))
    if count <= 2:
        return "multiclass" if "multiclass" in fitting and has_more_classes() else "binary"
    if unread is not None or (fitting and "regression" not in fitting):
        return "multiclass"
    if count <= _MOST_CODES and (values == values.floor()).all():
        raise InvalidArgument(
            "task_unclear",
            f"The column {truth!r} of {table.name} holds {listed(distinct_classes(table, truth))}, "
            "which could be classes or quantities. Give `task` (multiclass, regression or "
            "ranking), or correct the outcomes if there should be two.",
        )
    return "regression"


def binary_classes(
    table: Table, truth: str, positive: Sequence[str], negative: Sequence[str]
) -> dict[str, Any]:
    """The fields of a binary label. Which class is positive is never guessed from the scores."""
    if not (positive or negative) and _all_zero_or_one(table, truth):
        return {}
    found = distinct_classes(table, truth)
    if not positive:
        words = {fold(value) for value in found}
        usual = next((pair for pair in _NO_THEN_YES if words <= set(pair)), None)
        if usual and not negative:
            return {"classes": usual}
        raise InvalidArgument(
            "positive_class_required",
            f"The column {truth!r} of {table.name} holds {listed(found)}. Give `positive`: the "
            "class that a high score stands for.",
        )
    if not negative:
        named = ClassMatcher(
            Label(name="positive", task="multiclass", classes=(NO_CLASS, *positive))
        )
        negative = [value for value in found if named.declared(value) is None]
        if len(negative) > 1:
            raise InvalidArgument(
                "classes_unclear",
                f"Besides {listed(positive)}, the column {truth!r} of {table.name} holds "
                f"{listed(negative)}. Check the spelling of `positive`, and give `negative` for "
                "each of the others if they all mean the negative class.",
            )
    negative = negative or [NO_CLASS]
    return {
        "classes": (negative[0], positive[0]),
        "positive_values": positive[1:] or None,
        "negative_values": negative if len(negative) > 1 or len(positive) > 1 else None,
    }


def _all_zero_or_one(table: Table, truth: str) -> bool:
    values, unread = try_numbers(table, truth)
    return unread is None and ((values == 0) | (values == 1)).all()
