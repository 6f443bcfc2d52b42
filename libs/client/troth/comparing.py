"""`troth.compare`: a paired comparison of arrays, with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from troth.comparing_table import EACH_CLASS, Columns, Settings, compare_table
from troth.given import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import MODEL
from troth_contracts.report import Criterion, Overall, Report
from troth_judging.flat import flat_rows
from troth_tables.reader import read_table


@dataclass(frozen=True, repr=False)
class Compared:
    report: Report

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.report.verdict.criteria

    @property
    def overall(self) -> Overall:
        return self.report.verdict.overall

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(flat_rows(self.report), infer_schema_length=None)

    def to_html(self) -> str:
        from troth_judging.html.page import report_html

        return report_html(self.report)

    def __repr__(self) -> str:
        from troth.render.report import report_text

        return report_text(self.report)

    def __bool__(self) -> bool:
        """`assert troth.compare(...)` holds only on a pass."""
        return self.overall == "pass"


def compare(
    truth: Any,
    model: Any,
    references: Mapping[str, Any],
    metrics: Sequence[str] | str | None = None,
    entities: Any = None,
    resamples: int = 2000,
    seed: int = 0,
    *,
    slices: Mapping[str, Any] | None = None,
    times: Any = None,
    **settings: Any,
) -> Compared:
    """Compare a model with each reference on the same rows. The result is exploratory.

    Every array has one value for each row: a list, or a NumPy, pandas, Polars or Arrow array.
    Class probabilities are a matrix whose columns follow `classes` (by default the sorted values
    of `truth`, as in scikit-learn), or a mapping from class to array. With `truth=None`, each
    scorer's own values are compared, and `objective` says which way is better.

    `settings` are the fields of `troth.comparing_table.Settings`, such as `positive`, `margins`,
    `method`, `alpha`, `threshold` and `list_size`.
    """
    if not isinstance(references, Mapping):
        raise InvalidArgument("invalid_field", 'Name each reference: references={"old": scores}.')
    settings |= {"metrics": metrics, "resamples": resamples, "seed": seed}
    for name in ("metrics", "positive", "negative", "classes"):
        if settings.get(name) is not None:
            settings[name] = np.atleast_1d(settings[name]).tolist()
    headers = {str(name): f"references[{name!r}]" for name in references}
    scorers = {MODEL: model} | dict(zip(headers.values(), references.values(), strict=True))
    sliced = {str(name): f"slices[{name!r}]" for name in slices or {}}
    arrays = {"truth": truth, "entities": entities, "times": times}
    arrays |= zip(sliced.values(), (slices or {}).values(), strict=True)
    arrays = {name: values for name, values in arrays.items() if values is not None}
    _require_one_index({**arrays, **scorers})

    bound = {}
    for name, values in scorers.items():
        if (by_class := _by_class(name, values, truth, settings)) is None:
            arrays[name], bound[name] = values, name
        else:
            arrays |= {f"{name}[{key}]": column for key, column in by_class.items()}
            bound[name] = f"{name}[{EACH_CLASS}]"
    columns = Columns(
        truth=None if truth is None else "truth",
        model=bound[MODEL],
        references={name: bound[header] for name, header in headers.items()},
        entity=None if entities is None else "entities",
        time=None if times is None else "times",
        slices=sliced,
    )
    table = read_table(arrays, name="the input")
    return Compared(compare_table(table, columns, as_model(settings, Settings), "the model"))


def _by_class(
    name: str, values: Any, truth: Any, settings: dict[str, Any]
) -> dict[str, Any] | None:
    """The column of probabilities for each class, if that is what the scorer gave."""
    if isinstance(values, Mapping):
        return {str(key): column for key, column in values.items()}
    shape = (
        np.shape(values[:1]) if isinstance(values, list | tuple) else getattr(values, "shape", ())
    )
    if len(shape) != 2:
        return None
    matrix = np.asarray(values)
    classes = settings.get("classes") or np.unique(np.asarray(truth)).tolist()
    if truth is None or len(classes) != matrix.shape[1]:
        raise InvalidArgument(
            "classes_not_as_declared",
            f"{name} has {matrix.shape[1]} columns, and there are {len(classes)} classes. Give one "
            "value for each row, or `classes` in the order of the columns.",
        )
    return dict(zip(map(_class_name, classes), matrix.T, strict=True))


def _class_name(value: object) -> str:
    return (
        str(int(value)) if isinstance(value, float | bool) and value == int(value) else str(value)
    )


def _require_one_index(arrays: Mapping[str, Any]) -> None:
    """Rows are paired by position, so pandas objects that are ordered differently are a mistake."""
    indexes = [(name, one.index) for name, one in arrays.items() if hasattr(one, "iloc")]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise InvalidArgument(
                "indexes_differ",
                f"{name} and {indexes[0][0]} have different pandas indexes, so their rows may not "
                "be the same rows. Align them, or pass .to_numpy() to pair them by position.",
            )
