"""One table's columns, judged by the same code as a registered evaluation.

Row order and file format change nothing. With no entity, rows are put in an order that depends
on all the compared columns, so adding a reference changes the draws, as another seed would.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from troth.local.compare.classes import (
    EACH_CLASS,
    all_classes,
    class_columns,
    further_columns,
    positive_columns,
)
from troth.local.compare.label import binary_classes, task_of
from troth.local.compare.marks import by_scorer, marked_units
from troth_contracts.base import Contract, Seed
from troth_contracts.columns import ColumnsHold
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.evidence import SafeguardStatus
from troth_contracts.labels import ClassName, Label
from troth_contracts.protocol import MODEL, HumanCheck, Payoffs, ProtocolTerms, Weighting
from troth_contracts.report import Basis, Report, Standing
from troth_domain.human_check_terms import check_human_check
from troth_domain.terms import resolve_terms
from troth_judging.inputs import ONLY_RUN, Aligned
from troth_judging.measuring import measure_aligned
from troth_judging.scores import check_answers
from troth_judging.thresholds import check_threshold
from troth_judging.verdict import conclude
from troth_ledger.canonical import fingerprint
from troth_metrics.builtin.passes import k_of
from troth_metrics.catalog import METRICS, PRIMARY_METRIC, Objective
from troth_metrics.scored import Task
from troth_tables.bind.classes import distinct_classes
from troth_tables.bind.datasets import outcomes
from troth_tables.bind.entities import refuse_unclear_entity
from troth_tables.bind.numbers import numbers
from troth_tables.bind.scores import score_columns
from troth_tables.bind.texts import keys, texts
from troth_tables.bind.times import times
from troth_tables.bind.weights import weights
from troth_tables.fingerprints import table_fingerprint
from troth_tables.names import fold
from troth_tables.ordering import sort_rows
from troth_tables.read.table import Table
from troth_tables.roles import WEIGHT, Role

LABEL = "truth"

NOT_REGISTERED = Standing(confirmatory=False, not_confirmatory_because=("not_preregistered",))


class Columns(Contract):
    truth: str | None = None
    model: str
    references: dict[str, str]
    entity: str | None = None
    time: str | None = None
    weight: str | None = None
    slices: dict[str, str] = {}
    holds: ColumnsHold | None = None
    samples: dict[str, str] = {}
    """For a scorer's column that is a mean of passes and fails, the column of how many."""
    human: dict[str, str] = {}
    """By "model" or a scorer's name, the column of its human marks."""

    def names(self, table: Table) -> list[str | None]:
        """Every column of the table that is bound, those for each class included."""
        scorers = (self.model, *self.references.values())
        each = re.escape(EACH_CLASS)
        pattern = "|".join(re.escape(fold(column)).replace(each, ".+") for column in scorers)
        scores = [header for header in table.headers if re.fullmatch(pattern, fold(header))]
        scores += [*self.samples.values(), *self.human.values()]
        return [self.truth, self.entity, self.time, self.weight, *self.slices.values(), *scores]

    def orders_series(self, metrics: Sequence[str]) -> bool:
        """Whether whole series are the units, so that times only say which outcome came first."""
        of_series = any(METRICS[it].needs_series for it in metrics if it in METRICS)
        return bool(of_series and self.entity and self.time)


class LabelColumns(NamedTuple):
    """One label, and where a table has it. All labels have the same entity, time and slices."""

    label: Label
    columns: Columns
    defined: Label | None = None
    """The label under a definition's names for its classes, which columns may bear."""


class CompareSettings(Contract):
    """What None leaves open is read from the data, or takes a protocol's default."""

    task: Task | None = None
    positive: tuple[ClassName, ...] = ()
    negative: tuple[ClassName, ...] = ()
    classes: tuple[ClassName, ...] = ()
    objective: Objective | None = None
    clip: float | None = None
    range: tuple[float, float] | None = None
    metrics: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    margins: dict[str, float] | float = {}
    method: Literal["bootstrap", "delong", "mcnemar", "paired_t"] = "bootstrap"
    resamples: int | None = None
    stratify: bool = False
    interval: Literal["guarded", "percentile"] | None = None
    block_length: int | None = None
    unanswered: float | None = None
    alpha: float | None = None
    threshold: float | dict[str, float] | None = None
    """A mapping is the same as `thresholds`."""
    thresholds: dict[str, float] | None = None
    """By "model" or a reference's name."""
    payoffs: Payoffs | None = None
    ties: Literal["shared", "entity_key"] | None = None
    weighting: Weighting = None
    list_size: int | None = None
    alert_budget: int | None = None
    min_units: int | None = None
    min_class_units: int | None = None
    max_unlabelled_share: float | None = None
    independent: bool = False
    seed: Seed = 0


class Prepared(NamedTuple):
    """A table's terms and rows, checked and ready to measure."""

    terms: ProtocolTerms
    labels: dict[str, Label]
    aligned: Aligned
    basis: Basis

    def judged(self, seed: int, safeguards: Sequence[SafeguardStatus] = ()) -> Report:
        measurement = measure_aligned(self.terms, self.labels, self.aligned, seed, safeguards)
        return conclude(self.terms, self.labels, measurement, NOT_REGISTERED, self.basis)


def compare_table(
    table: Table, columns: Columns, settings: CompareSettings, model_name: str
) -> Report:
    return prepare(table, columns, settings, model_name).judged(settings.seed)


def prepare(table: Table, columns: Columns, settings: CompareSettings, model_name: str) -> Prepared:
    label = label_of(table, columns, settings)
    terms = resolve_terms(_terms(columns, settings, label, model_name), {LABEL: label}).terms
    return prepare_terms(table, terms, {LABEL: LabelColumns(label, columns)}, settings, model_name)


def prepare_terms(
    table: Table,
    terms: ProtocolTerms,
    bound: Mapping[str, LabelColumns],
    settings: CompareSettings,
    model_name: str,
) -> Prepared:
    """`bound` has the columns of each label of the terms."""
    labels = {label_id: one.label for label_id, one in bound.items()}
    columns = next(iter(bound.values())).columns
    names = {MODEL: model_name} | {_arm(name): name for name in columns.references}
    aligned, content = bind(table, bound)
    if aligned.marks:
        check = HumanCheck.model_construct(units=marked_units(aligned))
        terms = terms.model_copy(update={"human_check": check})
        check_human_check(terms, labels)
    if not settings.independent:
        taken = [name for one in bound.values() for name in one.columns.names(table)]
        ranks = any(label.task == "ranking" for label in labels.values())
        refuse_unclear_entity(table, columns.entity, taken, columns.slices.values(), ranks=ranks)
    for scorer, runs in aligned.answers.items():
        check_answers(terms, labels, aligned, scorer, runs[ONLY_RUN], names[scorer])
        is_chosen = isinstance(settings.threshold, float)
        check_threshold(terms, labels, scorer, runs[ONLY_RUN], names[scorer], is_chosen=is_chosen)
    basis = Basis(
        protocol_fingerprint=fingerprint(terms.document()),
        dataset_fingerprint=content,
        entity_column=columns.entity,
        weight_column=columns.weight,
        names={scorer: _one_line(name) for scorer, name in names.items()},
    )
    return Prepared(terms, labels, aligned, basis)


def _one_line(name: str) -> str:
    return " ".join(name.split())[:180]


def _arm(name: str) -> str:
    return f"{MODEL} (reference)" if _one_line(name) == MODEL else _one_line(name)


def label_of(table: Table, columns: Columns, settings: CompareSettings) -> Label:
    truth, by_class = columns.truth, EACH_CLASS in columns.model
    task = settings.task or ("binary" if settings.positive else None)
    scorers = [columns.model, *columns.references.values()]
    task = task or task_of(
        table,
        truth,
        settings.metrics or (),
        by_class,
        lambda: _knows_more_classes(table, columns, settings),
    )
    fields = {
        "name": _one_line(truth or "measure"),
        "task": task,
        "clip": settings.clip,
        "range": settings.range,
    }
    only_passes = truth is None and all(map(k_of, settings.metrics or ("mean",)))
    fields |= {"objective": settings.objective or ("maximize" if only_passes else None)}
    if (task == "measure") != (truth is None):
        raise InvalidArgument(
            "truth_does_not_fit_task",
            "A measure has no `truth`, since each scorer brings its own values. Every other task "
            "needs one.",
        )
    if task != "binary" and (settings.positive or settings.negative):
        raise InvalidArgument("invalid_option", "Only a binary task has a positive class.")
    more: dict[str, Any] = {}
    if truth is None:
        if fields["objective"] is None:
            raise InvalidArgument(
                "objective_required",
                "With no `truth`, each scorer's own values are compared. Give `objective`: "
                "maximize (passes, ratings) or minimize (costs, errors). Or give `truth`.",
            )
        more = {"unit": "value", "meaning": "Each scorer's own value for a unit."}
    elif task == "binary":
        more = binary_classes(table, truth, settings.positive, settings.negative)
    elif task == "multiclass":
        more = {"classes": settings.classes or all_classes(table, truth, scorers)}
    return as_model(fields | more, Label)


def _knows_more_classes(table: Table, columns: Columns, settings: CompareSettings) -> bool:
    """Whether a truth of two classes is a sample of more."""
    if settings.classes or not columns.truth or EACH_CLASS not in columns.model:
        return len(settings.classes) > 2
    seen = distinct_classes(table, columns.truth)
    return len(seen) + len(further_columns(table, columns.model, seen)) > 2


def _terms(
    columns: Columns, settings: CompareSettings, label: Label, model_name: str
) -> ProtocolTerms:
    def given(*names: str) -> dict[str, Any]:
        return settings.model_dump(include=set(names), exclude_none=True)

    if settings.ties == "entity_key" and columns.entity is None:
        raise InvalidArgument("entity_required", "Ties are broken by key: give the entities.")
    if settings.weighting == "entity" and columns.entity is None:
        raise InvalidArgument("entity_required", "To count each entity alike, give the entities.")
    only_orders = columns.orders_series(settings.metrics or ())
    if (settings.block_length is None) != (columns.time is None) and not only_orders:
        raise InvalidArgument(
            "invalid_option", "Resampling in blocks of time needs both `time` and `block_length`."
        )
    usual = "accuracy" if settings.method == "mcnemar" and label.classes else None
    metrics = settings.metrics or (usual or PRIMARY_METRIC[label.task],)
    margins = settings.margins
    terms = {
        "name": "Comparison",
        "provenance": "fixture",
        "labels": [LABEL],
        "metrics": metrics,
        "comparator_ids": [_arm(name) for name in columns.references],
        "margins": margins if isinstance(margins, dict) else dict.fromkeys(metrics, margins),
        "banding_policy": given("list_size", "alert_budget") or None,
        "method": {
            "kind": settings.method,
            **given("resamples", "stratify", "interval", "block_length"),
        },
        "slices": [{"column": _one_line(name), **given("min_units")} for name in columns.slices],
        **given(
            "alpha", "threshold", "ties", "min_units", "min_class_units", "max_unlabelled_share"
        ),
    }
    each = terms.pop("threshold") if isinstance(settings.threshold, dict) else {}
    terms |= {"payoffs": settings.payoffs, "weighting": settings.weighting}
    if each := {**each, **(settings.thresholds or {})}:
        scorers = dict.fromkeys((columns.model, model_name), MODEL)
        scorers |= {name: _arm(name) for name in columns.references}
        terms |= {"thresholds": {scorers.get(name, name): at for name, at in each.items()}}
    if settings.method == "paired_t":
        terms |= {"dependence": "independent", "normal_differences_assumed": True}
    if settings.block_length is not None:
        terms |= {"dependence": "serial"}
    if settings.unanswered is not None:
        terms |= {"unanswered": {"max_share": settings.unanswered}}
    return as_model(terms, ProtocolTerms)


def bind(table: Table, bound: Mapping[str, LabelColumns]) -> tuple[Aligned, str]:
    """The rows in an order that their content alone decides, and the fingerprint of that."""
    rows, columns = [], next(iter(bound.values())).columns
    if columns.entity:
        rows.append(keys(table, columns.entity).alias("entity"))
    if columns.time:
        rows.append(times(table, columns.time).alias("anchor"))
    if columns.weight:
        rows.append(weights(table, columns.weight))
    for label_id, one in bound.items():
        if truth := one.columns.truth:
            rows.append(outcomes(table, truth, one.label).alias(Role.LABEL.column(label_id)))
    rows += [
        texts(table, c).alias(Role.SLICE.column(_one_line(n))) for n, c in columns.slices.items()
    ]
    answers: dict[str, list[pl.Series]] = {}
    for label_id, one in bound.items():
        others = sorted((_arm(name), column) for name, column in one.columns.references.items())
        for scorer, column in ((MODEL, one.columns.model), *others):
            answers.setdefault(scorer, []).extend(_answers(table, label_id, one, column))

    wide = {f"{i}:{one.name}": one for i, found in enumerate(answers.values()) for one in found}
    marks, score = _marks(table, columns), Role.SCORE.column(next(iter(bound)))
    wide |= {f"marks:{i}": one for i, one in enumerate(marks.values())}
    frame = pl.DataFrame({one.name: one for one in rows} | wide)
    keyed = [name for name in ("entity", "anchor") if name in frame]
    if columns.weight:
        frame = frame.filter(pl.col(WEIGHT) > 0)
    sliced = [name for name in (WEIGHT, *Role.SLICE.columns(frame.columns)) if name in frame]
    frame = frame.with_columns(digest=_digests(frame.drop(*keyed, *sliced)))
    # These only break ties, so that scaling the weights or asking for a slice changes no number.
    frame = sort_rows(frame, [*keyed, "digest", *sliced]).drop("digest")
    aligned = Aligned(
        frame.drop(wide) if rows else frame.select(pl.nth(0).alias("unit")),
        {
            scorer: {ONLY_RUN: pl.DataFrame({one.name: frame[f"{i}:{one.name}"] for one in found})}
            for i, (scorer, found) in enumerate(answers.items())
        },
        weightless=table.height - frame.height,
        marks={it: frame.select(pl.col(f"marks:{i}").alias(score)) for i, it in enumerate(marks)}
        or None,
    )
    return aligned, table_fingerprint(frame)


def _marks(table: Table, columns: Columns) -> dict[str, pl.Series]:
    if not columns.human:
        return {}
    names = {MODEL: MODEL, columns.model: MODEL} | {it: _arm(it) for it in columns.references}
    found = sorted(by_scorer(columns.human, names).items())
    return {scorer: numbers(table, column, booleans=True) for scorer, column in found}


def _digests(numbers: pl.DataFrame) -> pl.Series:
    """64 bits for each row, which sort far faster than its tied columns would.

    Polars has a row hash, but it may change between versions, and the intervals with it.
    """
    mixed = np.zeros(numbers.height, np.uint64)
    for column in numbers:
        mixed ^= (column.cast(pl.Float64).fill_null(np.inf).to_numpy() + 0.0).view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    return pl.Series(mixed)


def _answers(table: Table, label_id: str, bound: LabelColumns, column: str) -> list[pl.Series]:
    label, columns, defined = bound
    binding: str | Mapping[str, str] = column
    if EACH_CLASS in column and label.task == "binary":
        names = positive_columns(table, column, label)
        if defined and not table.has(names[0]):
            names = positive_columns(table, column, defined)
        shares = [numbers(table, name) for name in names]
        total = sum(shares[1:], shares[0])
        # Rounded probabilities may add up to a little over 1.
        return [(total.clip(None, 1) if shares[1:] else total).alias(Role.SCORE.column(label_id))]
    if EACH_CLASS in column:
        binding = class_columns(table, column, label.classes or ())
    elif columns.truth and table.find(column) == table.find(columns.truth):
        raise InvalidArgument(
            "scores_are_outcomes", f"{column!r} is the truth itself. Name a column of scores."
        )
    found = score_columns(table, label_id, label, binding, columns.holds)
    if counts := columns.samples.get(column):
        found.append(table.raw(counts).alias(Role.SAMPLES.column(label_id)))
    return found
