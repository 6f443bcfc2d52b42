"""Measuring: every figure that a protocol asks for, from a dataset and its sealed scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from troth_contracts.evidence import (
    Comparison,
    Estimate,
    Evidence,
    Measurement,
    ReadinessCheck,
    RunValues,
    SafeguardStatus,
    SliceEvidence,
)
from troth_contracts.protocol import ProtocolTerms
from troth_domain import criteria
from troth_domain.criteria import ComparisonKey, Labels
from troth_domain.methods import METHOD_VERSION, method_number, require_known_version
from troth_domain.terms import RESAMPLING, resamples_needed
from troth_judging.curves import curves_of
from troth_judging.deciding import rows_for
from troth_judging.exclusions import left_out
from troth_judging.inputs import Aligned, Array, Scorers, align_inputs
from troth_judging.judges import human_marks
from troth_judging.label_sample import LabelSample
from troth_judging.leakage import find_leakage
from troth_judging.paired_analysis import PairedAnalysis
from troth_judging.runs import run_values
from troth_judging.scores import check_rows
from troth_judging.slices import rows_by_value, rows_where, slice_values

MAX_FAMILY_RESAMPLES = 20_000


def measure(
    terms: ProtocolTerms,
    labels: Labels,
    targets: pl.DataFrame,
    scorers: Scorers,
    seed: int,
    *,
    split: str = "test",
    safeguards: Sequence[SafeguardStatus] = (),
    readiness: Sequence[ReadinessCheck] = (),
    method_version: str = METHOD_VERSION,
) -> Measurement:
    """Every figure that the terms ask for, on one split of a dataset.

    `scorers` holds the score tables by scorer and then by run. Only recomputation gives a
    `method_version`: a protocol of an earlier method is judged by the current one.

        measure(terms, labels, dataset, {"model": {"": new}, "current": {"": old}}, seed=0)
    """
    aligned = align_inputs(terms, targets, scorers, split)
    measurement = measure_aligned(
        terms, labels, aligned, seed, safeguards, method_version=method_version
    )
    evidence = measurement.evidence
    if method_number(method_version) >= 2:
        leakage, excluded = find_leakage(terms, targets, split), left_out(targets) or None
        evidence = evidence.model_copy(update={"leakage": leakage, "left_out": excluded})
    return measurement.model_copy(update={"evidence": evidence, "readiness": tuple(readiness)})


def measure_aligned(
    terms: ProtocolTerms,
    labels: Labels,
    aligned: Aligned,
    seed: int,
    safeguards: Sequence[SafeguardStatus] = (),
    *,
    curves: bool = True,
    criteria_only: bool = False,
    method_version: str = METHOD_VERSION,
) -> Measurement:
    """`measure`, for scores that are already row for row with the targets.

    `criteria_only` leaves out the family, whose bounds take many more resamples, and the slices
    that do not decide.
    """
    require_known_version(terms)
    check_rows(terms, labels, aligned)
    version = method_number(method_version)
    samples = [
        LabelSample.of(terms, label, labels[label], aligned, safeguards, version)
        for label in terms.labels
    ]
    values = slice_values(terms, aligned)
    deciding = criteria.criteria(terms, labels, values)
    family = [] if criteria_only else criteria.family(terms, labels, values)
    found = _Rows(terms, seed, deciding, family)
    for name, rows in _deciding_slices(terms, aligned):
        for sample in samples:
            found.add(sample if rows is None else sample.on(rows), name)
    for sample in samples:
        found.add_slices_and_gaps(sample)
    shown = criteria.whole_set_comparisons(terms, labels)
    return Measurement(
        method_version=method_version,
        seed=seed,
        evidence=Evidence(
            level=1 - terms.alpha_per_look,
            support=tuple(sample.support for sample in samples),
            metrics=tuple(found.estimates),
            comparisons=tuple(found.comparisons[q] for q in deciding if q in found.comparisons),
            runs=tuple(found.runs[q] for q in deciding if q in found.runs),
            slices=() if criteria_only else tuple(_slice_evidence(samples, shown, seed)),
            slice_values=values or None,
            human_marks=human_marks(samples[0], seed) if aligned.marks else None,
        ),
        family=tuple(found.simultaneous[key] for key in family),
        curves=tuple(curve for sample in samples if curves for curve in curves_of(sample)),
        safeguards=tuple(sorted(safeguards, key=lambda status: (status.arm, status.label))),
    )


def _deciding_slices(
    terms: ProtocolTerms, aligned: Aligned
) -> Iterable[tuple[str | None, Array | None]]:
    """Each set of rows that has criteria. The first is always the whole split."""
    parts = terms.method.slices or ()
    if all(part.where for part in parts):
        yield None, None
    for part in sorted(parts, key=lambda part: bool(part.where)):
        yield part.name, rows_where(aligned, part.where) if part.where else None


def _slice_evidence(
    samples: list[LabelSample], keys: list[ComparisonKey], seed: int
) -> Iterable[SliceEvidence]:
    terms = samples[0].terms
    for part in terms.slices:
        for value, rows in rows_by_value(samples[0].aligned, part.column):
            shown = [PairedAnalysis(sample.on(rows, part.min_units), seed) for sample in samples]
            yield SliceEvidence(
                column=part.column,
                value=value,
                support=tuple(one.sample.shown_support for one in shown),
                metrics=tuple(row for one in shown for row in one.estimates()),
                comparisons=tuple(
                    one.paired(key, terms.alpha_per_look)
                    for one in shown
                    for key in keys
                    if key.label == one.sample.label_id
                ),
            )


@dataclass
class _Rows:
    """The evidence's rows, gathered a sample at a time, so that few resamples are in memory."""

    terms: ProtocolTerms
    seed: int
    deciding: list[ComparisonKey]
    family: list[ComparisonKey]
    estimates: list[Estimate] = field(default_factory=list)
    comparisons: dict[ComparisonKey, Comparison] = field(default_factory=dict)
    runs: dict[ComparisonKey, RunValues] = field(default_factory=dict)
    simultaneous: dict[ComparisonKey, Comparison] = field(default_factory=dict)

    def add(self, sample: LabelSample, part: str | None) -> None:
        def here(keys: list[ComparisonKey]) -> list[ComparisonKey]:
            return [q for q in keys if (q.label, q.slice) == (sample.label_id, part)]

        method, alpha = self.terms.method, self.terms.alpha_per_look
        analysis = PairedAnalysis(sample, self.seed)
        if sample.within is None and all(row.label != sample.label_id for row in self.estimates):
            self.estimates += analysis.estimates()
        for key in here(self.deciding):
            if method.kind == "runs":
                self.runs[key] = run_values(analysis, key)
            else:
                self.comparisons[key] = analysis.compare(key, alpha)

        if resamples := self._family_resamples:
            analysis = PairedAnalysis(sample, self.seed, resamples=resamples)
        for key in here(self.family):
            self.simultaneous[key] = analysis.compare(key, self._family_alpha)

    def add_slices_and_gaps(self, whole: LabelSample) -> None:
        def here(keys: list[ComparisonKey]) -> list[ComparisonKey]:
            return [q for q in keys if q.label == whole.label_id and q.scope and q.slice]

        alpha, resamples = self.terms.alpha_per_look, self._family_resamples
        self.comparisons |= rows_for(whole, here(self.deciding), self.seed, alpha)
        more = {"resamples": resamples} if resamples else {}
        self.simultaneous |= rows_for(
            whole, here(self.family), self.seed, self._family_alpha, **more
        )

    @property
    def _family_alpha(self) -> float:
        return self.terms.alpha_per_look / (len(self.family) or 1)

    @property
    def _family_resamples(self) -> int | None:
        """The family's bounds lie further out. Any further draws leave the evidence as it is."""
        method = self.terms.method
        needed = min(resamples_needed(self._family_alpha), MAX_FAMILY_RESAMPLES)
        draws = self.family and method.kind in RESAMPLING
        return needed if draws and needed > method.resamples else None
