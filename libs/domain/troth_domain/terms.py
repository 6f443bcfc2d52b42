"""The one path from a protocol as it was written to the terms that are fingerprinted and judged.

A protocol cannot be changed later, so every mistake that can be seen in it is refused here.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import get_args

from troth_contracts.definitions import DefinitionIdentity, ProtocolDefinition
from troth_contracts.errors import InvalidArgument, NotFound, TooLarge
from troth_contracts.protocol import (
    MAX_CRITERIA,
    MAX_RESAMPLES,
    MAX_SLICES,
    MODEL,
    Arm,
    Method,
    ProtocolTerms,
)
from troth_domain.criteria import Labels, criteria, diagnostics, fits, metrics_of
from troth_domain.criteria_checks import check_criteria, criteria_notices, margins_of
from troth_domain.definitions.catalog import identity
from troth_domain.definitions.conformance import conform, definition_notices
from troth_domain.definitions.quality import with_quality_rules
from troth_domain.human_check_terms import check_human_check
from troth_domain.methods import METHOD_VERSION, require_known_version, with_method_version
from troth_domain.metric_settings import check_metric_settings
from troth_domain.sequential import check_sequential
from troth_metrics.catalog import METRICS, PRIMARY_METRIC

RESAMPLING = ("bootstrap", "runs")
_BEYOND_EACH_BOUND = 2
_ONLY_FOR = {
    "stratify": RESAMPLING,
    "block_length": RESAMPLING,
    "normal_differences_assumed": ("paired_t",),
    "runs": ("runs",),
    "slices": ("runs",),
    "guard": ("runs",),
}


@dataclass(frozen=True)
class ResolvedTerms:
    terms: ProtocolTerms
    """The terms to fingerprint, with their whole definition and the method's version filled in."""
    notices: tuple[str, ...]
    """What is allowed, but would surprise the declarer if they first saw it in a verdict."""
    definition: DefinitionIdentity | None = None


def resolve_terms(
    terms: ProtocolTerms,
    labels: Labels,
    definition: ProtocolDefinition | None = None,
    *,
    references_required: bool = True,
    local_run: bool = False,
) -> ResolvedTerms:
    """Fill in what the terms leave to their definition, and refuse terms that make no sense.

    This is pure. `definition` is the one that the terms name, which `catalog.definition_of` finds
    among those installed. Its quality rules become criteria, except in a `local_run`, which applies
    them itself and asks for the definition's diagnostic metrics too.
    """
    if definition is None:
        if terms.definition is not None:
            raise TypeError("These terms name a definition. Pass definition_of(terms).")
        return _check(terms, labels, references_required)
    terms = conform(terms, labels.values(), definition)
    if local_run:
        terms = terms.model_copy(update={"metrics": tuple(sorted(definition.metrics))})
    else:
        terms = with_quality_rules(terms, definition)
    checked = _check(terms, labels, references_required)
    notices = (*definition_notices(definition), *checked.notices)
    return ResolvedTerms(checked.terms, notices, identity(definition))


def resamples_needed(alpha: float) -> int:
    """With fewer, a bound at this level would be no more than the most extreme resample."""
    return math.ceil(round(2 * _BEYOND_EACH_BOUND / alpha, 6))


def _check(terms: ProtocolTerms, labels: Labels, references_required: bool) -> ResolvedTerms:
    require_known_version(terms)
    _check_repeats(terms)
    _check_metrics(terms, labels)
    check_criteria(terms, labels)
    _check_references(terms, references_required)
    _check_labels_are_judged(terms, labels)
    _check_size(terms, labels)
    _check_margins(terms, labels)
    _check_lists(terms, labels)
    check_metric_settings(terms, labels)
    _check_diagnostics(terms)
    _check_order(terms)
    check_sequential(terms, labels)
    _check_method(terms, labels)
    check_human_check(terms, labels)
    terms = with_method_version(terms, terms.method.version or METHOD_VERSION)
    terms = terms.with_candidates_sorted()
    return ResolvedTerms(terms, (*_notices(terms, labels), *criteria_notices(terms)))


def _check_repeats(terms: ProtocolTerms) -> None:
    method, bands = terms.method, terms.banding_policy.bands if terms.banding_policy else ()
    lists: dict[str, Iterable[Hashable]] = {
        "labels": terms.labels,
        "metrics and method.guard": (*terms.metrics, *(method.guard or ())),
        "comparator_ids": terms.comparator_ids,
        "arms": terms.arms,
        "slices": (part.column for part in terms.slices),
        "method.slices": (part.name for part in method.slices or ()),
        "method.runs": (pair.model for pair in method.runs or ()),
        "banding_policy.bands": (band.band for band in bands),
        "the min_score of banding_policy.bands": (band.min_score for band in bands),
        "detection_quality": (f"{bar.metric} of {bar.label}" for bar in terms.detection_quality),
    }
    for field, items in lists.items():
        for item, count in Counter(items).most_common(1):
            if count > 1:
                raise InvalidArgument("term_repeated", f"{item!r} is twice in {field}. Keep one.")


def _check_references(terms: ProtocolTerms, required: bool) -> None:
    compares = terms.metrics or any(one.has_margin for one in terms.criteria or ())
    if required and compares and not terms.references:
        raise InvalidArgument(
            "reference_required",
            "`metrics` and margins judge a model against something. Declare a comparator, or an "
            "arm such as linear. Only criteria with `at_least` or `at_most` need no reference.",
        )
    if taken := {MODEL, *terms.arms} & set(terms.comparator_ids):
        raise InvalidArgument(
            "reference_name_reserved",
            f"{min(taken)!r} already names the model or an arm ({', '.join(get_args(Arm))}). "
            "Give the reference another name.",
        )


def _check_metrics(terms: ProtocolTerms, labels: Labels) -> None:
    if unknown := set(terms.labels) - set(labels):
        raise NotFound("label_not_found", f"There is no label {min(unknown)}. Declare it first.")
    declared = [labels[label] for label in terms.labels]
    for metric in terms.all_metrics:
        if metric not in METRICS:
            raise InvalidArgument("unknown_metric", METRICS.why_unknown(metric))
        if not any(fits(metric, label) for label in declared):
            raise InvalidArgument(
                "metric_fits_no_label",
                f"{metric} is for {' or '.join(METRICS[metric].tasks)} labels, and there is none. "
                f"For {declared[0].name!r}, a {declared[0].task} label, choose from "
                f"{', '.join(name for name in METRICS if fits(name, declared[0]))}.",
            )
        if METRICS[metric].at_threshold and not 0 < terms.threshold <= 1:
            _check_threshold(terms)


def _check_labels_are_judged(terms: ProtocolTerms, labels: Labels) -> None:
    for label_id, label in ((label_id, labels[label_id]) for label_id in terms.labels):
        if not metrics_of(terms, label_id, label):
            raise InvalidArgument(
                "label_without_metric",
                f"No metric fits the {label.task} label {label.name!r}, so nothing would judge it. "
                f"Add {PRIMARY_METRIC[label.task]}, or remove the label.",
            )


def _check_threshold(terms: ProtocolTerms) -> None:
    if needy := [m for m in terms.all_metrics if m in METRICS and METRICS[m].needs_probabilities]:
        raise InvalidArgument(
            "threshold_out_of_range",
            f"{needy[0]} needs probabilities, and a threshold of {terms.threshold:g} would flag "
            "all of them or none. Choose one above 0 and at most 1.",
        )


def _check_size(terms: ProtocolTerms, labels: Labels) -> None:
    # Not in the contract, since the ledger holds terms from 0.1.0 that have more.
    sliced = {column for one in terms.criteria or () for column in one.columns}
    if (count := len(sliced.union(part.column for part in terms.slices))) > MAX_SLICES:
        raise TooLarge(
            "too_many_slices",
            f"These terms have {count:,} slices, and the limit is {MAX_SLICES}. Declare fewer.",
        )
    pairs = len(terms.references) * len(terms.method.slices or [None]) + len(terms.diagnostics)
    size = max(pairs, 1) * sum(len(metrics_of(terms, it, labels[it])) for it in terms.labels)
    if terms.criteria and size <= MAX_CRITERIA:
        size = len(criteria(terms, labels)) + len(diagnostics(terms, labels))
    if size > MAX_CRITERIA:
        raise TooLarge(
            "too_many_criteria",
            f"These terms make {size:,} criteria and diagnostics, and the limit is "
            f"{MAX_CRITERIA:,}. Declare fewer labels, metrics or references.",
        )


def _check_margins(terms: ProtocolTerms, labels: Labels) -> None:
    for metric in terms.margins:
        if metric not in terms.metrics:
            raise InvalidArgument(
                "margin_for_undeclared_metric",
                f"There is a margin for {metric!r}, which is not among the metrics "
                f"({', '.join(terms.metrics)}). Declare the metric, or remove its margin.",
            )
    for metric, margin, named in margins_of(terms):
        judged = (labels[label] for label in terms.labels if named in (None, label))
        for label in (label for label in judged if fits(metric, label)):
            span = METRICS[metric].span
            if label.clip and METRICS[metric].in_label_units:
                span = label.clip * (2 if label.task == "measure" else 1)
            if label.range and label.task == "measure":
                span = min(label.range[1] - label.range[0], span or math.inf)
            if span is not None and margin >= span:
                raise InvalidArgument(
                    "margin_unreachable",
                    f"No model can improve {metric} by more than {span:g}, so a margin of "
                    f"{margin:g} can never be met. A margin is in the metric's own units: for one "
                    "point of a percentage, write 0.01.",
                )


def _check_lists(terms: ProtocolTerms, labels: Labels) -> None:
    bars = terms.detection_quality
    for metric in (*terms.all_metrics, *(bar.metric for bar in bars)):
        size = METRICS[metric].top_size
        if size and getattr(terms.banding_policy, size, None) is None:
            raise InvalidArgument(
                "banding_policy_required",
                f"{metric} needs to know how long the list is. Declare banding_policy.{size}.",
            )
    for bar in bars:
        if bar.label not in terms.labels or labels[bar.label].task != "binary":
            raise InvalidArgument(
                "detection_label_not_declared",
                f"detection_quality names {bar.label!r}. Name one of the protocol's binary labels.",
            )


def _check_diagnostics(terms: ProtocolTerms) -> None:
    scorers = (MODEL, *terms.references)
    seen = {frozenset((MODEL, reference)) for reference in terms.references}
    for pair in terms.diagnostics:
        members = frozenset((pair.candidate, pair.reference))
        if undeclared := members.difference(scorers):
            raise InvalidArgument(
                "diagnostic_undeclared",
                f"A diagnostic names {min(undeclared)!r}. Choose from {', '.join(scorers)}.",
            )
        if len(members) == 1:
            raise InvalidArgument(
                "diagnostic_self", f"A diagnostic compares {pair.candidate} with itself. Remove it."
            )
        if members in seen:
            raise InvalidArgument(
                "diagnostic_repeated",
                f"{pair.candidate} and {pair.reference} are compared already, by a criterion or "
                "another diagnostic, in this order or the reverse. Remove this one.",
            )
        seen.add(members)


def _check_order(terms: ProtocolTerms) -> None:
    if terms.order == "before_answers" and terms.dataset_id is None:
        raise InvalidArgument(
            "dataset_required",
            "A before_answers protocol pins the judged set that exists already. Give dataset_id.",
        )
    if terms.order == "before_data" and terms.dataset_id is not None:
        raise InvalidArgument(
            "dataset_pinned_before_data",
            "A before_data protocol comes before its dataset, so it cannot name one. Remove "
            "dataset_id, or declare order: before_answers.",
        )


def _check_method(terms: ProtocolTerms, labels: Labels) -> None:
    method = terms.method
    _check_settings(method)
    _check_dependence(terms)
    _check_weighting(terms)
    if method.kind == "runs":
        _check_runs(terms)
    elif unsuited := [it for it in terms.all_metrics if not METRICS[it].suits(method.kind)]:
        suited = [name for name, metric in METRICS.items() if metric.suits(method.kind)]
        raise InvalidArgument(
            "method_does_not_fit_metric",
            f"{method.kind} judges only {' and '.join(suited)}, not "
            f"{min(unsuited)}. Use the bootstrap method, which suits every metric.",
        )
    if method.stratify and not any(labels[label].classes for label in terms.labels):
        raise InvalidArgument(
            "setting_not_for_method", "No label has classes to stratify by. Remove stratify."
        )
    needed = resamples_needed(terms.alpha_per_look)
    if method.kind in RESAMPLING and method.resamples < needed:
        raise InvalidArgument(
            "too_few_resamples",
            f"A bound at alpha {terms.alpha_per_look:.3g} for each look needs {needed:,} "
            f"resamples. Raise method.resamples (the limit is {MAX_RESAMPLES:,}), raise alpha, or "
            "take fewer looks.",
        )


def _check_settings(method: Method) -> None:
    """A setting that the method would ignore promises something that the verdict does not keep."""
    stray = [
        name
        for name, kinds in _ONLY_FOR.items()
        if getattr(method, name) and method.kind not in kinds
    ]
    allowed = {"runs": ("percentile", False), "bootstrap": ("percentile",)}.get(method.kind, ())
    if method.interval not in ("guarded", *allowed):
        stray.append("interval")
    if stray:
        raise InvalidArgument(
            "setting_not_for_method",
            f"The {method.kind} method cannot use method.{stray[0]} as it is set. Remove it, or "
            "choose another method.",
        )


def _check_dependence(terms: ProtocolTerms) -> None:
    method, dependence = terms.method, terms.dependence
    if dependence in ("clustered", "serial") and method.kind not in RESAMPLING:
        raise InvalidArgument(
            "method_does_not_fit_dependence",
            f"{method.kind} takes every row to be independent, and the dependence is "
            f"{dependence}. Use the bootstrap method.",
        )
    if method.kind == "paired_t" and not (
        method.normal_differences_assumed and dependence == "independent"
    ):
        raise InvalidArgument(
            "assumptions_not_declared",
            "paired_t holds only for independent units whose differences are normal. Declare "
            "dependence: independent and normal_differences_assumed: true, or use the bootstrap "
            "method, which assumes less.",
        )
    if (dependence == "serial") != (method.block_length is not None):
        raise InvalidArgument(
            "block_length_needs_serial_dependence",
            "dependence: serial and method.block_length go together. The length is a number of "
            "anchors, and should be longer than the stretch over which errors are related.",
        )
    if dependence == "serial" and method.stratify:
        raise InvalidArgument(
            "setting_not_for_method", "Blocks of time cannot be stratified. Remove stratify."
        )


def _check_weighting(terms: ProtocolTerms) -> None:
    if terms.weight and terms.weighting:
        raise InvalidArgument(
            "weights_not_as_declared",
            f"`weighting: {terms.weighting}` counts each {terms.weighting} alike, and `weight` "
            "gives rows weights of their own. Keep one.",
        )
    if (terms.weight or terms.weighting == "entity") and terms.method.kind not in RESAMPLING:
        raise InvalidArgument(
            "method_takes_no_weights",
            f"{terms.method.kind} counts every row alike. Use the bootstrap method, which takes "
            "weights.",
        )


def _check_runs(terms: ProtocolTerms) -> None:
    method = terms.method
    if not method.runs or not method.slices:
        raise InvalidArgument(
            "runs_required",
            "The runs method needs method.runs, such as [{model: new-1, reference: old-1}], and "
            "method.slices, such as [{name: full, rule: beat}].",
        )
    if terms.diagnostics or terms.slices or terms.criteria:
        raise InvalidArgument(
            "setting_not_for_method",
            "The runs method takes no diagnostics or criteria, and its slices go in method.slices.",
        )
    if terms.margins and all(part.rule == "hold" for part in method.slices):
        raise InvalidArgument(
            "setting_not_for_method",
            "A margin applies to a beat slice, and there is none. Remove margins.",
        )


def _notices(terms: ProtocolTerms, labels: Labels) -> Iterable[str]:
    for label_id, label in ((label_id, labels[label_id]) for label_id in terms.labels):
        if idle := [it for it in metrics_of(terms, label_id, label) if not fits(it, label)]:
            yield (
                f"{', '.join(idle)} cannot judge the {label.task} label {label.name!r}. Those "
                "criteria will be not_evaluated (metric_not_applicable), so the verdict can be "
                "incomplete at best. Give that label a protocol of its own."
            )
    for metric, margin, _ in margins_of(terms):
        if (span := METRICS[metric].span) is not None and margin <= -span:
            yield f"A margin of {margin:g} on {metric} is so loose that the worst model meets it."
    if terms.method.interval is False:
        yield "With interval: false nothing limits false passes, and the verdict will say so."
    elif terms.method.interval == "percentile":
        yield "A percentile interval passes too easily on small or skewed data. Prefer guarded."
    if terms.method.version != METHOD_VERSION:
        yield (
            f"The protocol names method {terms.method.version}, and will be judged by method "
            f"{METHOD_VERSION}, which corrects it."
        )
    if terms.looks > 1:
        yield f"Each of the {terms.looks} looks is judged at alpha {terms.alpha_per_look:.3g}."
