"""`troth.compare`: a paired comparison of arrays, with no server."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from troth.client.declaration import Source
from troth.local.compare.classes import EACH_CLASS
from troth.local.compare.long import LongColumns, compare_long
from troth.local.compare.protocol import compare_protocol
from troth.local.compare.table import Columns, CompareSettings, compare_table
from troth_contracts.columns import ReadOptions
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import MODEL
from troth_contracts.report import Criterion, Overall, Report
from troth_reports.verdict.export import report_rows
from troth_tables.read.reader import read_table
from troth_tables.read.typed_sources import require_one_index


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
        return pl.DataFrame(report_rows(self.report), infer_schema_length=None)

    def to_html(self) -> str:
        from troth_reports.verdict.html import report_html

        return report_html(self.report)

    def __repr__(self) -> str:
        from troth_reports.verdict.terminal import report_text

        return report_text(self.report)

    def __bool__(self) -> bool:
        """`assert troth.compare(...)` holds only on a pass."""
        return self.overall == "pass"


def compare(
    truth: Any,
    model: Any,
    references: Any = None,
    metrics: Sequence[str] | str | None = None,
    entities: Any = None,
    resamples: int | None = None,
    seed: int = 0,
    *,
    protocol: Source | None = None,
    slices: Mapping[str, Any] | None = None,
    times: Any = None,
    weights: Any = None,
    human: Mapping[str, Any] | str | None = None,
    timezone: str | None = None,
    date_format: str | None = None,
    holds: str | Mapping[str, str] | None = None,
    by: str | None = None,
    case: str | None = None,
    value: str | None = None,
    where: Mapping[str, str] | None = None,
    **settings: Any,
) -> Compared:
    """Compare a model with each reference on the same rows. The result is exploratory.

    Every array has one value for each row: a list, or a NumPy, pandas, Polars or Arrow array. Class
    probabilities are a matrix whose columns follow `classes` (by default the sorted values of
    `truth`, as in scikit-learn), or a frame or mapping with a column for each class. With
    `truth=None`, each scorer's own values are compared, and `objective` says which way is better.

    `metrics` are by default the task's usual one. The intervals take `resamples` draws from the
    `seed`, and rows with the same `entities` are drawn together. `timezone` and `date_format` say
    how to read `times`.

    `weights` say how much each row counts, as scikit-learn's `sample_weight` does.
    `weighting="entity"` counts each of the `entities` alike instead.

    `human` corrects values that a judge gave. It maps "model" and each reference's name to its
    human marks, which are None outside a random subset. With a table, it names their columns.

    `holds` settles whole numbers that could be "scores" or "classes": for every scorer, or as a
    mapping from "model" or a reference's name.

    With `by`, `case` or `value`, the first argument is a long table (a path, several, or a frame),
    and `model` and `references` are names in its `by` column. `where` keeps some of its rows, and
    `entities`, `times`, `weights`, `slices` and `outcomes` (the truth) name its columns.

    `protocol` is a protocol's file or mapping, whose terms then decide. `references` and `slices`
    give what it names, and a protocol of bars alone needs no reference. The first argument may then
    be a table, with `model`, `references` and `outcomes` naming its columns, as a protocol of
    several labels needs: `model={"churned": "p_new", "cost": "cost_new"}`.

    `settings` are the options of `troth compare`, such as `positive`, `margins`, `method`, `alpha`,
    `payoffs` and `list_size`. `threshold` is one number, or a mapping from "model" and each
    reference's name.

    >>> troth.compare(churned, new_scores, {"current": old_scores}, "auc").report.verdict.overall
    """
    settings |= {"metrics": metrics, "resamples": resamples, "seed": seed}
    settings = plain_settings(settings)
    reading = as_model({"timezone": timezone, "date_format": date_format}, ReadOptions)
    layout = {"by": by, "case": case, "value": value, "where": where}
    layout = {name: given for name, given in layout.items() if given}
    human = {"": human} if isinstance(human, str) else human or {}
    if protocol is not None and (layout or _names_columns(model)):
        columns: dict[str, Any] = {"entity": entities, "time": times, "holds": holds}
        columns["human"] = human
        report = compare_protocol(
            read_table(truth, options=reading),
            protocol,
            truth=settings.pop("outcomes", None),
            model=model,
            references=references,
            columns=columns | {"slices": by_name(slices or ()), "weight": weights},
            settings=as_model(settings, CompareSettings),
            layout=as_model(layout, LongColumns) if layout else None,
        )
        return Compared(report)
    if protocol is not None and references is None:
        references = {}
    if layout:
        named = {"truth": settings.pop("outcomes", None), "entity": entities, "time": times}
        named |= {"model": model, "references": by_name(references), "holds": holds}
        named |= {"weight": weights, "human": human}
        report = compare_long(
            read_table(truth, options=reading),
            as_model(layout, LongColumns),
            as_model(named | {"slices": by_name(slices or ())}, Columns),
            as_model(settings, CompareSettings),
        )
        return Compared(report)
    if _has_named_columns(references):
        references = {name: references[name] for name in references.columns}
    if not isinstance(references, Mapping):
        raise InvalidArgument("invalid_field", 'Name each reference: references={"old": scores}.')
    headers = {str(name): f"references[{name!r}]" for name in references}
    scorers = {MODEL: model} | dict(zip(headers.values(), references.values(), strict=True))
    sliced = {str(name): f"slices[{name!r}]" for name in slices or {}}
    arrays = {"truth": truth, "entities": entities, "times": times, "weights": weights}
    arrays |= zip(sliced.values(), (slices or {}).values(), strict=True)
    marked = {str(name): f"human[{name!r}]" for name in human}
    arrays |= zip(marked.values(), human.values(), strict=True)
    arrays = {name: values for name, values in arrays.items() if values is not None}
    require_one_index({**arrays, **scorers})
    arrays = {name: _flat(values) for name, values in arrays.items()}

    bound = {}
    for name, values in scorers.items():
        if (by_class := _by_class(name, _flat(values), arrays.get("truth"), settings)) is None:
            arrays[name], bound[name] = _flat(values), name
        else:
            arrays |= {f"{name}[{key}]": column for key, column in by_class.items()}
            bound[name] = f"{name}[{EACH_CLASS}]"
    if isinstance(holds, Mapping):
        holds = {headers.get(str(name), str(name)): kind for name, kind in holds.items()}
    columns = {
        "truth": None if truth is None else "truth",
        "model": bound[MODEL],
        "references": {name: bound[header] for name, header in headers.items()},
        "entity": None if entities is None else "entities",
        "time": None if times is None else "times",
        "weight": None if weights is None else "weights",
        "slices": sliced,
        "human": marked,
        "holds": holds,
    }
    _require_one_length(arrays)
    table = read_table(arrays, name="the input", options=reading)
    chosen = as_model(settings, CompareSettings)
    if protocol is None:
        return Compared(compare_table(table, as_model(columns, Columns), chosen, "the model"))
    scored = {name: columns.pop(name) for name in ("truth", "model", "references")}
    return Compared(
        compare_protocol(
            table, protocol, **scored, columns=columns, settings=chosen, model_name="the model"
        )
    )


def _names_columns(given: Any) -> bool:
    """Whether this is a column's name, or a name for each label, and not an array."""
    names = given.values() if isinstance(given, Mapping) else [given]
    return all(isinstance(name, str) for name in names)


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as `CompareSettings` takes them: one name may stand for a list."""
    settings = {name: value for name, value in settings.items() if value is not None}
    for name in settings.keys() & {"metrics", "positive", "negative", "classes"}:
        settings[name] = [_class_name(item) for item in np.atleast_1d(settings[name]).tolist()]
    return settings


def by_name(names: Any) -> dict[str, Any]:
    """One name or several, each standing for itself, or a mapping that renames them."""
    if isinstance(names, Mapping):
        return dict(names)
    return {name: name for name in ([names] if isinstance(names, str) else names)}


def _has_named_columns(values: Any) -> bool:
    """A pandas frame made from a bare matrix has only positions."""
    return hasattr(values, "columns") and type(values.columns).__name__ != "RangeIndex"


def _flat(values: Any) -> Any:
    """Neural networks answer with a matrix of one column."""
    if getattr(values, "shape", ())[1:] != (1,):
        return values
    return values[values.columns[0]] if hasattr(values, "columns") else np.ravel(values)


def _by_class(
    name: str, values: Any, truth: Any, settings: dict[str, Any]
) -> dict[str, Any] | None:
    """The column of probabilities for each class, if that is what the scorer gave."""
    if isinstance(values, Mapping):
        return {_class_name(key): column for key, column in values.items()}
    if _has_named_columns(values):
        return {_class_name(key): values[key] for key in values.columns}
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
    return str(int(value)) if isinstance(value, float | bool) and value % 1 == 0 else str(value)


def _require_one_length(arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        if isinstance(values, str) or not isinstance(values, Sized):
            raise InvalidArgument(
                "not_an_array",
                f"{name} is a {type(values).__name__}. Give an array with a value for each row.",
            )
        if len(values) != len(first := next(iter(arrays.values()))):
            raise InvalidArgument(
                "length_mismatch",
                f"{name} has {len(values):,} values, and {next(iter(arrays))} has {len(first):,}. "
                "Give one value for each row, and None where there is no answer.",
            )
