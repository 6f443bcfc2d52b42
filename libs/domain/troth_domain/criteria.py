"""What a protocol asks: the criteria that decide, and the diagnostics that only inform."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import combinations, islice
from typing import Literal, NamedTuple

from troth_contracts.errors import TooLarge
from troth_contracts.evidence import Comparison, Scope, SliceValues
from troth_contracts.labels import Label
from troth_contracts.protocol import MAX_CRITERIA, MODEL, DeclaredCriterion, ProtocolTerms
from troth_metrics.catalog import METRICS

Labels = Mapping[str, Label]

BLANK = ""
"""The slice value of a blank cell."""


class ComparisonKey(NamedTuple):
    """Names one comparison: a candidate against an arm, on one metric of one label.

    With no arm it is a bar or a gap. With no scope it comes from `metrics`, the short form.
    """

    label: str
    metric: str
    arm: str | None
    candidate: str = MODEL
    slice: str | None = None
    scope: Scope | None = None

    @classmethod
    def of(cls, row: Comparison) -> "ComparisonKey":
        return cls(row.label, row.metric, row.arm, row.candidate, row.slice, row.scope)


def fits(metric: str, label: Label) -> bool:
    return label.task in METRICS[metric].tasks


def _short_form_metrics(terms: ProtocolTerms, label: Label) -> list[str]:
    """A task's own metrics apply to its labels alone. A decision metric is asked of every label."""
    declared = sorted((*terms.metrics, *(terms.method.guard or ())))
    return [metric for metric in declared if fits(metric, label) or METRICS[metric].is_decision]


def labels_judged(terms: ProtocolTerms, labels: Labels, one: DeclaredCriterion) -> list[str]:
    return [it for it in terms.labels if one.label in (None, it) and fits(one.metric, labels[it])]


def metrics_of(terms: ProtocolTerms, label_id: str, label: Label, scorer: str = MODEL) -> list[str]:
    """Every metric that is asked of a scorer on one label. Bars and gaps are the model's alone."""
    written = (
        one.metric
        for one in terms.criteria or ()
        if one.label in (None, label_id)
        and fits(one.metric, label)
        and (one.has_margin or scorer not in terms.references)
    )
    return sorted({*_short_form_metrics(terms, label), *written})


def criteria(
    terms: ProtocolTerms, labels: Labels, found: Iterable[SliceValues] | None = None
) -> list[ComparisonKey]:
    """One key for each thing that must hold: those of `metrics`, then those of `criteria`.

    `found` is what the data holds. Without it, an `each` or a `gap` has one key, so that no
    criterion can ever expand to nothing.
    """
    slices: list[str | None] = [part.name for part in terms.method.slices or ()]
    short_form = [
        ComparisonKey(label, metric, arm, MODEL, part)
        for label in terms.labels
        for metric in _short_form_metrics(terms, labels[label])
        for arm in terms.references
        for part in slices or [None]
    ]
    room = max(MAX_CRITERIA - len(short_form), 0)
    written = list(islice(_written_keys(terms, labels, found or ()), room + 1))
    if len(written) > room:
        raise TooLarge(
            "too_many_criteria",
            f"These terms make more than {MAX_CRITERIA:,} criteria. `each` makes one for every "
            "value of its column, and `gap` one for every pair of values. Group the values into "
            "bands, or declare fewer criteria.",
        )
    return short_form + written


def _written_keys(
    terms: ProtocolTerms, labels: Labels, found: Iterable[SliceValues]
) -> Iterator[ComparisonKey]:
    by_place = {values.criterion: values for values in found}
    for place, one in enumerate(terms.criteria or ()):
        arms = [*(terms.references if one.has_margin else ()), *([None] if one.has_bar else ())]
        for label in labels_judged(terms, labels, one):
            for scope in _scopes(by_place.get(place) or SliceValues(criterion=place)):
                name = _slice_name(one, scope)
                yield from (ComparisonKey(label, one.metric, a, MODEL, name, scope) for a in arms)


def _scopes(values: SliceValues) -> Iterator[Scope]:
    for or_blank in (None, True) if values.blanks else (None,):
        for each in values.each or [None]:
            for pair in combinations(values.gap, 2) if values.gap[1:] else [None]:
                yield Scope(criterion=values.criterion, each=each, pair=pair, or_blank=or_blank)


def _slice_name(one: DeclaredCriterion, scope: Scope) -> str | None:
    also = " or blank" if scope.or_blank else ""
    parts = [f"{column} = {value}{also}" for column, value in sorted((one.where or {}).items())]
    if one.each:
        known = scope.each is not None
        parts.append(f"{one.each} = {value_name(scope.each)}" if known else f"each {one.each}")
    if one.gap and scope.pair:
        parts.append(f"{one.gap} = {' vs '.join(map(value_name, scope.pair))}")
    elif one.gap:
        parts.append(f"each pair of {one.gap}")
    return ", ".join(parts) or None


def value_name(value: str | None) -> str:
    return " ".join(value.split()) if value else "(blank)"


def declared(terms: ProtocolTerms, row: ComparisonKey | Comparison) -> DeclaredCriterion:
    """The criterion that a row answers."""
    if row.scope is None:
        return spelled_out(terms, row.metric)
    return (terms.criteria or ())[row.scope.criterion]


def spelled_out(terms: ProtocolTerms, metric: str) -> DeclaredCriterion:
    """The criterion that `metrics` and `margins` are short for."""
    return DeclaredCriterion(metric=metric, margin=terms.margins.get(metric, 0.0))


def all_declared(terms: ProtocolTerms) -> list[DeclaredCriterion]:
    """Those of the short form, and then those of `criteria`."""
    return [*(spelled_out(terms, metric) for metric in terms.metrics), *(terms.criteria or ())]


def fewest_units(terms: ProtocolTerms, one: DeclaredCriterion) -> int:
    """For each of a criterion's slices. One that `slices` would hide is too small here too."""
    columns = {column.casefold() for column in one.columns}
    shown = (part.min_units for part in terms.slices if part.column.casefold() in columns)
    return max([one.min_units or terms.min_units, *shown])


def diagnostics(terms: ProtocolTerms, labels: Labels) -> list[ComparisonKey]:
    return [
        ComparisonKey(label, metric, pair.reference, pair.candidate)
        for label in terms.labels
        for metric in _compared_metrics(terms, label, labels[label])
        for pair in terms.diagnostics
    ]


def family(
    terms: ProtocolTerms, labels: Labels, found: Iterable[SliceValues] | None = None
) -> list[ComparisonKey]:
    """Every comparison that gets a p-value. Bars and gaps get none, nor terms with no interval."""
    if terms.method.interval is False:
        return []
    paired = [key for key in criteria(terms, labels, found) if key.arm is not None]
    return paired + diagnostics(terms, labels)


def whole_set_comparisons(terms: ProtocolTerms, labels: Labels) -> list[ComparisonKey]:
    """The model against each reference on each compared metric, which `slices` repeats."""
    return [
        ComparisonKey(label, metric, arm)
        for label in terms.labels
        for metric in _compared_metrics(terms, label, labels[label])
        for arm in terms.references
    ]


def _compared_metrics(terms: ProtocolTerms, label_id: str, label: Label) -> list[str]:
    return metrics_of(terms, label_id, label, terms.references[0]) if terms.references else []


def rule_of(terms: ProtocolTerms, key: ComparisonKey) -> Literal["beat", "hold"]:
    """Under the runs method, a guard metric must hold, whatever the rule of the slice."""
    if key.metric in (terms.method.guard or ()):
        return "hold"
    return next(part.rule for part in terms.method.slices or () if part.name == key.slice)


def needs_interval(terms: ProtocolTerms, key: ComparisonKey) -> bool:
    method = terms.method
    return method.kind != "runs" or (method.interval is not False and rule_of(terms, key) == "beat")


def direction(metric: str, label: Label) -> Literal[1, -1]:
    """The sign that turns a difference into an improvement."""
    return -1 if (METRICS[metric].objective or label.objective) == "minimize" else 1


def as_written(number: float) -> Fraction:
    """The decimal that a person wrote: 0.05 is exactly one twentieth."""
    return Fraction(repr(number))
