"""One label's outcomes and predictions on some targets, and why any cannot be judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np

from troth_contracts.evidence import NotEvaluated, SafeguardStatus, Support
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.criteria import ComparisonKey, as_written, metrics_of
from troth_domain.methods import method_number
from troth_judging.direction import runs_against
from troth_judging.inputs import Aligned, Array, Predictions, predictions_in, runs_to_judge
from troth_judging.naive_forecast import previous_outcomes
from troth_judging.queries import ranks_within, without_relevant
from troth_judging.weighting import each_entity_alike, effective_units, weight_share
from troth_judging.withholding import without_outcomes
from troth_metrics.builtin.passes import k_of
from troth_metrics.catalog import METRICS
from troth_metrics.replicates import is_zero_or_one
from troth_stats.terms import Sample
from troth_tables.roles import Role

_ORDER = get_args(NotEvaluated)


def first_reason(*reasons: str | None) -> NotEvaluated | None:
    return next((reason for reason in _ORDER if reason in reasons), None)


@dataclass(frozen=True)
class LabelSample:
    """One label on a whole split or on a slice of it, with every scorer's predictions."""

    terms: ProtocolTerms
    label_id: str
    label: Label
    aligned: Aligned
    sealed: Mapping[str, Sequence[Predictions]]
    """Each scorer's predictions on every row of the split, one for each pinned run."""
    absent: Mapping[str, NotEvaluated]
    truth: Array
    known: Array | None
    """Which rows of the split have an outcome, or None if all have."""
    censored: Array
    method_version: int
    within: Array | None = None
    """The rows of a slice, in order, or None for the whole split."""
    min_shown: int | None = None
    """A slice with fewer units than this gets no numbers, which would come close to its rows."""
    _below_chance: dict[str, bool] = field(default_factory=dict)
    """By reference. It is a fact of the whole split, so the slices share it."""

    @classmethod
    def of(
        cls,
        terms: ProtocolTerms,
        label_id: str,
        label: Label,
        aligned: Aligned,
        safeguards: Sequence[SafeguardStatus] = (),
        method_version: int = method_number(),
    ) -> "LabelSample":
        absent: dict[str, NotEvaluated] = {
            status.arm: "reference_failed"
            if status.status == "failed"
            else "reference_skipped_label"
            for status in safeguards
            if status.label == label_id and status.status != "fitted"
        }
        sealed = {}
        for scorer in (s for s in (MODEL, *terms.references) if s not in absent):
            if not (frames := aligned.answers.get(scorer)):
                absent[scorer] = "missing_scores"
            elif (runs := runs_to_judge(terms, scorer, frames)) is None:
                absent[scorer] = "runs_not_as_pinned"
            else:
                sealed[scorer] = [predictions_in(frames[run], label_id, label) for run in runs]
        truth, known = _outcomes(aligned, label_id, label)
        return cls(
            terms,
            label_id,
            label,
            aligned,
            sealed,
            absent,
            truth,
            known,
            aligned.censored(label_id),
            method_version,
        )

    def on(self, rows: Array, min_shown: int | None = None) -> "LabelSample":
        return replace(self, within=rows, min_shown=min_shown)

    @cached_property
    def value_range(self) -> tuple[float, float] | None:
        """The label's, or else 0 to 1 where every value is a share of passes."""
        runs = [run for each in self.sealed.values() for run in each]
        if self.label.range or all(run.samples is None for run in runs):
            return self.label.range
        are_shares = all(run.samples is not None or is_zero_or_one(run.values) for run in runs)
        return (0.0, 1.0) if are_shares else None

    def as_judged_by(self, metric: str) -> "LabelSample":
        """For pass@k, each row's own chance stands in for its mean. Other metrics take it whole."""
        if not (k := k_of(metric)) or self.label.task != "measure":
            return self
        sealed, absent = {}, dict(self.absent)
        for scorer, runs in self.sealed.items():
            if metric in metrics_of(self.terms, self.label_id, self.label, scorer):
                sealed[scorer] = [run.any_of(k, scorer) for run in runs]
            else:
                absent[scorer] = "missing_scores"
        return replace(self, sealed=sealed, absent=absent)

    @cached_property
    def judged(self) -> Array | None:
        """The rows that have an outcome, or None for every row of the split."""
        if self.known is None:
            return self.within
        return (
            np.flatnonzero(self.known)
            if self.within is None
            else self.within[self.known[self.within]]
        )

    def _judged(self, column: Array | None) -> Array | None:
        return column if column is None or self.judged is None else column[self.judged]

    @cached_property
    def outcomes(self) -> Sample:
        serial = self.terms.dependence == "serial"
        return Sample(
            task=self.label.task,
            truth=self.truth if self.judged is None else self.truth[self.judged],
            entities=self._judged(self.aligned.entities),
            classes=len(self.label.classes or ()) or 2,
            objective=self.label.objective or "maximize",
            periods=self._judged(self.aligned.periods) if serial else None,
            previous=self._judged(self._previous),
            weights=self._weights(),
        )

    @property
    def _previous(self) -> Array | None:
        if not any(
            METRICS[it].needs_series for it in metrics_of(self.terms, self.label_id, self.label)
        ):
            return None
        return previous_outcomes(self.aligned, self.truth, self.known)

    def _weights(self) -> Array | None:
        # A ranking's queries count alike already.
        if self.terms.weighting == "entity" and self.label.task != "ranking":
            return each_entity_alike(self._judged(self.aligned.entities))
        return self._judged(self.aligned.weights)

    def _effective(self, units: int) -> float | None:
        sample = self.outcomes
        if sample.weights is None:
            return float(units) if self.terms.weighting == "entity" else None
        codes = sample.entities if sample.periods is None else sample.periods
        if self.label.task == "ranking" and codes is not None:  # Each row has its query's weight.
            return effective_units(sample.weights[np.unique(codes, return_index=True)[1]], None)
        return effective_units(sample.weights, codes)

    def _unlabelled_weight(self) -> float:
        """As a share. A few rows with no outcome may be most of what matters."""
        if self.known is None or self.aligned.weights is None:
            return 0.0
        rows = slice(None) if self.within is None else self.within
        return weight_share(self.aligned.weights[rows], ~(self.known | self.censored)[rows])

    @cached_property
    def support(self) -> Support:
        truth, entities = self.outcomes.truth, self.outcomes.entities
        rows = slice(None) if self.within is None else self.within
        unknown = censored = 0
        if self.known is not None:
            unknown = int(np.count_nonzero(~self.known[rows]))
            censored = int(np.count_nonzero(self.censored[rows] & ~self.known[rows]))
        by_class = None
        if self.label.classes:
            by_class = tuple(np.bincount(truth, minlength=len(self.label.classes)).tolist())
        units = len(truth)
        if self.outcomes.periods is not None:
            units = int(np.count_nonzero(np.bincount(self.outcomes.periods)))
        elif entities is not None and units:
            units = int(np.count_nonzero(entities[1:] != entities[:-1])) + 1
        return Support(
            label=self.label_id,
            targets=len(truth),
            units=units,
            unlabelled=unknown - censored + (self._dropped if self.within is None else 0),
            censored=censored,
            class_targets=by_class,
            queries_without_relevant=without_relevant(entities, truth)
            if self.label.task == "ranking"
            else None,
            effective_units=self._effective(units),
            weightless=(self.aligned.weightless or None) if self.within is None else None,
        )

    @cached_property
    def reason(self) -> NotEvaluated | None:
        """Why nobody can be judged here."""
        support = self.support
        allowed = as_written(self.terms.max_unlabelled_share)
        if support.unlabelled > allowed * (support.targets + support.unlabelled):
            return "unknown_outcomes"
        if round(self._unlabelled_weight(), 12) > self.terms.max_unlabelled_share:
            return "unknown_outcomes"
        # Dropped targets are in no slice, and may have belonged to any.
        if self._dropped and self.within is not None and self._whole.reason == "unknown_outcomes":
            return "unknown_outcomes"
        return "too_few_units" if not support.units or self._too_small_to_show else None

    @property
    def _too_small_to_show(self) -> bool:
        """A figure that a few heavy rows make would come as close to them as a small slice's."""
        return (self.support.effective_units or self.support.units) < (self.min_shown or 0)

    @property
    def _dropped(self) -> int:
        return 0 if self.method_version < 2 else self.aligned.dropped

    @property
    def _whole(self) -> "LabelSample":
        return self if self.within is None else replace(self, within=None, min_shown=None)

    def is_reversed(self, scores: Array, against: Array) -> bool:
        """Whether some scores clearly run against the outcomes, or against other scores."""
        units, periods = self.outcomes.entities, self.outcomes.periods
        if self.label.task == "ranking":
            scores, against = ranks_within(units, scores), ranks_within(units, against)
        if periods is not None:
            units = periods // (self.terms.method.block_length or 1)
        classes = self.outcomes.classes if self.label.task == "multiclass" else None
        return runs_against(scores, against, units, classes)

    def checks_direction(self, key: ComparisonKey) -> bool:
        """Hard answers may be mostly wrong on a set that was chosen for their mistakes."""
        if key.arm is None:
            return False
        runs = self.sealed.get(key.arm, ())
        if self.label.task == "binary":
            hard = all(is_zero_or_one(run.values) for run in runs)
        else:
            hard = self.label.task == "multiclass" and all(run.values.ndim == 1 for run in runs)
        return self.label.task != "measure" and (METRICS[key.metric].ranks or not hard)

    def reference_below_chance(self, key: ComparisonKey) -> bool:
        """Whether a criterion's reference is clearly worse than chance, on the whole split."""
        if key.arm is None or key.candidate != MODEL:
            return False
        if self.method_version < 2 or not self.checks_direction(key):
            return False
        if key.arm not in self._below_chance:
            whole = self._whole
            runs = whole.alone(key.arm)
            self._below_chance[key.arm] = isinstance(runs, list) and any(
                whole.is_reversed(run, whole.outcomes.truth) for run in runs
            )
        return self._below_chance[key.arm]

    @property
    def shown_support(self) -> Support:
        return without_outcomes(self.support) if self._too_small_to_show else self.support

    @cached_property
    def predictions(self) -> dict[str, list[Predictions]]:
        return {
            scorer: [run.take(self.judged) for run in runs] for scorer, runs in self.sealed.items()
        }

    def marks_of(self, scorer: str) -> Array:
        """A scorer's human marks, and NaN where it has none."""
        assert self.aligned.marks
        marks = self.aligned.marks[scorer][Role.SCORE.column(self.label_id)].to_numpy()
        return marks if self.judged is None else marks[self.judged]

    def alone(self, scorer: str) -> list[Array] | NotEvaluated:
        """A scorer's own predictions in each run, or why they cannot be judged."""
        if scorer in self.absent:
            return self.absent[scorer]
        if any(run.unanswered for run in self.predictions[scorer]):
            return "missing_scores"
        return [run.values for run in self.predictions[scorer]]

    def beside(self, candidate: str, reference: str) -> list[Array] | NotEvaluated:
        """A candidate's answers, with the reference's in its gaps if the protocol says so.

        Only the model falls back. A reference that borrowed answers would no longer be itself.
        """
        own, rule = self.alone(candidate), self.terms.method.unanswered
        if isinstance(own, list) or candidate != MODEL or rule is None or MODEL in self.absent:
            return own
        theirs = self.alone(reference)
        if isinstance(theirs, str) or self._too_many_unanswered(rule.max_share):
            return "missing_scores"
        pairs = zip(self.predictions[MODEL], theirs, strict=True)
        return [_filled(run, fallback) for run, fallback in pairs]

    def unanswered(self, scorer: str) -> int:
        return max((run.unanswered for run in self.predictions.get(scorer, ())), default=0)

    def _too_many_unanswered(self, max_share: float) -> bool:
        return any(too_many_unanswered(run, self.censored, max_share) for run in self.sealed[MODEL])


def too_many_unanswered(predictions: Predictions, censored: Array, max_share: float) -> bool:
    """The share is of the whole split, so that it is known before any outcome is read."""
    if predictions.missing is None:
        return False
    asked = ~censored
    unanswered = int(np.count_nonzero(predictions.missing & asked))
    return unanswered > as_written(max_share) * int(np.count_nonzero(asked))


def _outcomes(aligned: Aligned, label_id: str, label: Label) -> tuple[Array, Array | None]:
    height = aligned.rows.height
    column = aligned.rows.get_column(Role.LABEL.column(label_id), default=None)
    if column is None:
        known = None if label.task == "measure" else np.zeros(height, dtype=bool)
        return np.zeros(height, dtype=np.int8), known
    if not column.has_nulls():
        return column.to_numpy(), None
    return column.fill_null(0).to_numpy(), column.is_not_null().to_numpy()


def _filled(predictions: Predictions, fallback: Array) -> Array:
    values, missing = predictions.values, predictions.missing
    if missing is None:
        return values
    if values.ndim < fallback.ndim:
        fallback = fallback.argmax(axis=1)
    elif values.ndim > fallback.ndim:
        fallback = np.eye(values.shape[1])[fallback]
    filled = values.copy()
    filled[missing] = fallback[missing]
    return filled
