"""Estimates and comparisons for one label sample, as rows of the evidence."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from troth_contracts.evidence import Comparison, Estimate, NotEvaluated
from troth_contracts.protocol import MODEL
from troth_domain.criteria import ComparisonKey, declared, fits, metrics_of
from troth_judging.inputs import Array
from troth_judging.label_sample import LabelSample, first_reason
from troth_metrics.builtin.passes import k_of
from troth_metrics.catalog import METRICS
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import Analysis, analyse
from troth_stats.judged import JudgedAnalysis
from troth_stats.results import MetricEstimate, PairedDifference
from troth_stats.seeds import named_seed
from troth_stats.terms import IntervalMethod, Runs

_Values = dict[str, list[Array] | NotEvaluated]
"""Each scorer's predictions in each run, or why it has none."""


def settings_of(sample: LabelSample) -> MetricSettings:
    terms, policy = sample.terms, sample.terms.banding_policy
    return MetricSettings(
        # The model's own, since its answers with their gaps filled go by another name.
        threshold=terms.threshold_of(MODEL),
        list_size=policy.list_size if policy else None,
        alert_budget=policy.alert_budget if policy else None,
        thresholds={scorer: terms.threshold_of(scorer) for scorer in terms.references},
        payoffs=(paid.tn, paid.fp, paid.fn, paid.tp) if (paid := terms.payoffs) else None,
        ties=terms.ties,
        clip=sample.label.clip,
        range=sample.value_range,
    )


def _method_of(sample: LabelSample) -> IntervalMethod:
    terms, method = sample.terms, sample.terms.method
    return IntervalMethod(
        kind="bootstrap" if method.kind == "runs" else method.kind,
        resamples=method.resamples,
        stratify=method.stratify and sample.label.classes is not None,
        interval=method.interval or "guarded",
        min_units=sample.min_shown or terms.min_units,
        min_class_units=terms.min_class_units,
        block_length=method.block_length,
        version=sample.method_version,
    )


class PairedAnalysis:
    """Estimates and compares every scorer's metrics for one label, on shared resamples.

    The resamples depend only on the seed and the units, so adding a scorer changes no other result.
    """

    def __init__(
        self,
        sample: LabelSample,
        seed: int,
        only: Collection[ComparisonKey] | None = None,
        **overrides: Any,
    ) -> None:
        """With `only`, nothing is worked out that those comparisons do not need."""
        self.sample = sample
        self._seed = named_seed(seed, "units", "bootstrap")
        self._method = replace(_method_of(sample), **overrides)
        self._metrics = metrics_of(sample.terms, sample.label_id, sample.label)
        references = sample.terms.references
        if only is not None:
            self._metrics = sorted({key.metric for key in only})
            references = references if any(key.arm for key in only) else ()
        self._references = references
        # By the k of pass@k, whose values differ. All other metrics share None.
        self._values_at: dict[int | None, _Values] = {}
        self._analysis_at: dict[tuple[int | None, bool], Analysis] = {}

    def sides(self, key: ComparisonKey) -> tuple[list[Array], list[Array]] | NotEvaluated:
        """Both sides' predictions in each run, or the first reason why they cannot be compared."""
        ours = self._values(key.metric)[self._candidate(key)]
        theirs = [] if key.arm is None else self._values(key.metric)[key.arm]
        reason = self._reason(key.metric, ours, theirs)
        if reason or isinstance(ours, str) or isinstance(theirs, str):
            return reason or "missing_scores"
        return ours, theirs

    def empty_row(self, key: ComparisonKey, reason: NotEvaluated | None = None) -> Comparison:
        """The row of a comparison, with no figures."""
        return Comparison(
            **key._asdict(),
            units=self.sample.support.units,
            unanswered=self.sample.unanswered(key.candidate),
            reason=reason,
        )

    def compare(self, key: ComparisonKey, alpha: float) -> Comparison:
        """A row of the evidence. Beating a reversed reference shows nothing, so it gets no test."""
        row = self.paired(key, alpha)
        if row.reason or not self.sample.reference_below_chance(key):
            return row
        untested = dict.fromkeys(("ci", "standard_error", "p_value", "guard", "unbounded"))
        return row.model_copy(update={**untested, "reason": "reference_below_chance"})

    def paired(self, key: ComparisonKey, alpha: float) -> Comparison:
        if isinstance(reason := self.sides(key), str):
            return self.empty_row(key, reason)
        if key.arm is None:
            return self._alone(key, alpha)
        found = (
            self.analysed(key.metric).compare(key.metric, self._candidate(key), key.arm).at(alpha)
        )
        row = self.empty_row(key, first_reason(found.reason))
        numbers: dict[str, Any] = {
            "model": found.model,
            "reference": found.reference,
            "difference": found.difference,
            "improvement": found.improvement,
            "standard_error": found.standard_error,
            "p_value": found.p_value,
            **self._limits_of(found, alpha),
            "detail": found.detail,
            "units": found.units,
        }
        if declared(self.sample.terms, key).relative_margin is not None:
            numbers["reference_ci"] = (
                self.analysed(key.metric).estimate(key.metric, key.arm).interval(alpha)
            )
        return row.model_copy(update={**numbers, "ci": found.interval(alpha)})

    def _alone(self, key: ComparisonKey, alpha: float) -> Comparison:
        found = self.analysed(key.metric).estimate(key.metric, key.candidate).at(alpha)
        numbers = {
            "model": found.value,
            "ci": found.interval(alpha),
            "standard_error": found.standard_error,
            **self._limits_of(found, alpha),
            "detail": found.detail,
        }
        return self.empty_row(key, first_reason(found.reason)).model_copy(update=numbers)

    def _limits_of(self, found: MetricEstimate | PairedDifference, alpha: float) -> dict[str, Any]:
        if found.reason or self._method.version < 2:
            return {}
        return {"guard": found.guard(alpha), "unbounded": found.unbounded}

    def estimates(self) -> Iterable[Estimate]:
        alpha = self.sample.terms.alpha_per_look
        sample = self.sample
        for metric in self._metrics:
            for scorer in sorted((MODEL, *sample.terms.references)):
                if metric not in metrics_of(sample.terms, sample.label_id, sample.label, scorer):
                    continue
                row: dict[str, Any] = {"label": self.sample.label_id, "metric": metric}
                if reason := self._reason(metric, self._values(metric)[scorer]):
                    yield Estimate(**row, scorer=scorer, reason=reason)
                    continue
                found = self.analysed(metric).estimate(metric, scorer).at(alpha)
                row |= {"value": found.value, "ci": found.interval(alpha)}
                yield Estimate(**row, scorer=scorer, reason=first_reason(found.reason))

    def _candidate(self, key: ComparisonKey) -> str:
        filled = _filled_from(key.arm or "")
        is_filled = key.candidate == MODEL and filled in self._values(key.metric)
        return filled if is_filled else key.candidate

    def _reason(self, metric: str, *sides: list[Array] | NotEvaluated) -> NotEvaluated | None:
        return first_reason(
            None if fits(metric, self.sample.label) else "metric_not_applicable",
            self.sample.reason,
            *(side for side in sides if isinstance(side, str)),
        )

    def _values(self, metric: str) -> _Values:
        if (k := k_of(metric)) not in self._values_at:
            sample = self.sample.as_judged_by(metric)
            values = {scorer: sample.alone(scorer) for scorer in (MODEL, *self._references)}
            if sample.terms.method.unanswered and sample.unanswered(MODEL):
                for reference in self._references:
                    values[_filled_from(reference)] = sample.beside(MODEL, reference)
            self._values_at[k] = values
        return self._values_at[k]

    def analysed(self, metric: str) -> Analysis | JudgedAnalysis:
        """The analysis that holds this metric, of every scorer that can be judged."""
        if self.sample.aligned.marks:
            return self.corrected
        if (kind := self._kind(metric)) not in self._analysis_at:
            scorers = {
                name: runs[0] if len(runs) == 1 else Runs(tuple(runs))
                for name, runs in self._values(metric).items()
                if not isinstance(runs, str)
            }
            alike = [it for it in self._metrics if self._kind(it) == kind]
            self._analysis_at[kind] = analyse(
                self.sample.outcomes,
                scorers,
                [it for it in alike if fits(it, self.sample.label)],
                settings=settings_of(self.sample),
                method=replace(self._method, stratify=kind[1]),
                seed=self._seed,
            )
        return self._analysis_at[kind]

    def _kind(self, metric: str) -> tuple[int | None, bool]:
        """Metrics share an analysis if they have the same k of pass@k, and are stratified alike.

        Fixing the classes' sizes would hide most of the variation in a metric that they move.
        """
        may_fix = METRICS[metric].within_classes or self._method.version < 2
        return k_of(metric), self._method.stratify and may_fix

    @cached_property
    def corrected(self) -> JudgedAnalysis:
        """With human marks, the scorers' values are a judge's, and the only metric is the mean."""
        sample, values = self.sample, self._values("mean")
        scores = {name: runs[0] for name, runs in values.items() if not isinstance(runs, str)}
        marks = {name: sample.marks_of(name) for name in values}
        settings = settings_of(sample)
        return JudgedAnalysis(sample.outcomes, scores, marks, settings, self._method, self._seed)


def _filled_from(reference: str) -> str:
    """No scorer's name holds a line break, so this one is nobody's."""
    return f"{MODEL}\n{reference}"
