"""Drawing a verdict from a measurement. The verdict service runs it, with no numeric library."""

from collections.abc import Iterable
from importlib.metadata import version

from troth_contracts.errors import DataLoss, FailedPrecondition
from troth_contracts.evidence import Evidence, Measurement
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.report import (
    Basis,
    Criterion,
    ErrorControl,
    FamilyMember,
    Overall,
    Recompute,
    Report,
    Standing,
    Verdict,
)
from troth_domain import criteria
from troth_domain.attempts import terms_at_attempt
from troth_domain.criteria import ComparisonKey, Labels
from troth_domain.definitions.quality import undecided_rules
from troth_domain.methods import method_number
from troth_judging.family import conclude_family
from troth_judging.rules import interval_rule, runs_rule
from troth_judging.withholding import decides_nothing, without_figures
from troth_stats.power import unseen_share
from troth_stats.spending import LARGEST_BOUNDARY, alpha_spent, nominal_alpha

_ENGINE = f"troth {version('troth')}"


def conclude(
    terms: ProtocolTerms, labels: Labels, measurement: Measurement, standing: Standing, basis: Basis
) -> Report:
    """Apply the protocol's rule to each criterion, and assemble the report."""
    declared, terms = terms, terms_at_attempt(terms, standing.artifact_attempt)
    terms = _at_final_look(terms, measurement)
    _require_as_declared(terms, labels, measurement)
    if terms.human_check and basis.split == "test" and not measurement.evidence.human_marks:
        raise FailedPrecondition(
            "human_marks_missing",
            "The protocol corrects the judge with human marks. Give each scorer's with `human`.",
        )
    if measurement.evidence.leakage:
        standing = standing.with_leakage()
    confirmatory = standing.confirmatory and not standing.not_confirmatory_because
    # Only a look that is still worth something is saved, at the price of the figures.
    registered = basis.dataset_id is not None and method_number(measurement.method_version) >= 2
    if withheld := registered and confirmatory and decides_nothing(measurement):
        measurement = without_figures(measurement)
    evidence = measurement.evidence
    family = conclude_family(terms, measurement.family, confirmatory)
    judged = [interval_rule(terms, comparison) for comparison in evidence.comparisons]
    judged += [runs_rule(terms, labels, values) for values in evidence.runs]
    if family:
        members = iter(family)
        judged = [_with_conclusion(one, next(members)) if one.arm else one for one in judged]
    verdict = Verdict(
        **{**dict(standing), "confirmatory": confirmatory},
        overall=overall(judged),
        criteria=tuple(judged),
        error_control=_error_control(terms, judged),
        unseen_share=_unseen_share(terms, judged, evidence),
        protocol_fingerprint=basis.protocol_fingerprint,
        provenance=terms.provenance,
        recompute=_recompute(terms, measurement, basis),
        undecided_rules=(undecided_rules(terms) or None) if registered else None,
        spent_no_look=True if withheld else None,
    )
    return Report(
        evidence=evidence,
        verdict=verdict,
        evaluation_basis=basis,
        family=family,
        curves=measurement.curves,
        safeguards=measurement.safeguards,
        readiness=measurement.readiness,
        terms=declared,
        labels={label: labels[label] for label in terms.labels},
    )


def overall(judged: Iterable[Criterion]) -> Overall:
    """All must pass, so no correction for their number is needed. No criteria is no pass."""
    results = {criterion.result for criterion in judged}
    if "fail" in results:
        return "fail"
    return "pass" if results == {"pass"} else "incomplete"


def _at_final_look(terms: ProtocolTerms, measurement: Measurement) -> ProtocolTerms:
    """A study is judged at the level of the look that ended it, which its plan must allow."""
    plan, looks = terms.sequential, measurement.evidence.looks
    if plan is None and looks is None:
        return terms
    if plan and looks and len(looks) <= plan.looks and looks[-1].decision != "continue":
        allowed = alpha_spent(terms.alpha_per_look, len(looks) / plan.looks)
        if looks[-1].alpha <= max(allowed, nominal_alpha(LARGEST_BOUNDARY)):
            return terms.at_alpha(looks[-1].alpha)
    raise _not_as_declared()


def _not_as_declared() -> DataLoss:
    return DataLoss(
        "measurement_not_as_declared",
        "The measurement does not answer this protocol's criteria at its level, so no verdict "
        "can be drawn from it. Request the evaluation again.",
    )


def _require_as_declared(terms: ProtocolTerms, labels: Labels, measurement: Measurement) -> None:
    """The terms say what is judged. A measurement of anything else cannot pass."""
    evidence = measurement.evidence
    by_runs = [values.pooled for values in evidence.runs]
    rows, stray = (
        (by_runs, len(evidence.comparisons))
        if terms.method.kind == "runs"
        else (list(evidence.comparisons), len(by_runs))
    )
    if (
        stray
        or [ComparisonKey.of(row) for row in rows]
        != criteria.criteria(terms, labels, evidence.slice_values)
        or [ComparisonKey.of(member) for member in measurement.family]
        != criteria.family(terms, labels, evidence.slice_values)
        or evidence.level != 1 - terms.alpha_per_look
    ):
        raise _not_as_declared()


def _error_control(terms: ProtocolTerms, judged: Iterable[Criterion]) -> ErrorControl:
    if not _has_error_control(terms):
        return "none"
    return "unbounded" if any(one.unbounded for one in judged) else "interval"


def _unseen_share(
    terms: ProtocolTerms, judged: Iterable[Criterion], evidence: Evidence
) -> float | None:
    units: float = min((one.units for one in judged if one.unbounded), default=0)
    if units and evidence.human_marks:
        # The marks are all that show what the judge gets wrong, and a slice has its share of them.
        units *= evidence.human_marks.units / evidence.support[0].units
    blocks = units / (terms.method.block_length or 1)
    return unseen_share(blocks, terms.alpha_per_look) if units else None


def _has_error_control(terms: ProtocolTerms) -> bool:
    """A hold slice has no interval, so a protocol of hold slices alone limits no error either."""
    method = terms.method
    if method.kind != "runs":
        return True
    return method.interval is not False and any(part.rule == "beat" for part in method.slices or ())


def _with_conclusion(criterion: Criterion, member: FamilyMember) -> Criterion:
    fields = ("p_adjusted", "simultaneous_ci", "conclusion")
    return criterion.model_copy(update={field: getattr(member, field) for field in fields})


def _recompute(terms: ProtocolTerms, measurement: Measurement, basis: Basis) -> Recompute:
    declared, targets = terms.method.version, "targets"
    if basis.seen_targets:
        seen = "report.evaluation_basis.seen_targets"
        targets = f"troth_judging.seen_targets.without_seen(targets, {seen})"
    return Recompute(
        engine=_ENGINE,
        method_version=measurement.method_version,
        declared_method_version=None if declared == measurement.method_version else declared,
        seed=measurement.seed,
        protocol_fingerprint=basis.protocol_fingerprint,
        dataset_fingerprint=basis.dataset_fingerprint,
        scores_fingerprints=basis.scores_fingerprints,
        calls=(f"Repeat the command or call on the same data, with seed {measurement.seed}.",)
        if basis.dataset_id is None
        else (
            f"troth_judging.measuring.measure(report.terms, report.labels, {targets}, scorers, "
            f"seed={measurement.seed}, split={basis.split!r}, safeguards=report.safeguards)",
            "troth_judging.recomputing.recompute(report, targets, scorers)",
        ),
    )
