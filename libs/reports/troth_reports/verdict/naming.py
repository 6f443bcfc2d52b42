"""What a report calls its scorers, and what each of its rows is about."""

from troth_contracts.evidence import Comparison, Estimate
from troth_contracts.protocol import MODEL
from troth_contracts.report import Criterion, FamilyMember, Report
from troth_domain.criteria import direction
from troth_metrics.catalog import METRICS


def name_of(report: Report, scorer: str | None) -> str:
    """A bar or a gap has no reference, and so no name for one."""
    if scorer is None:
        return ""
    return report.evaluation_basis.names.get(scorer, "the model" if scorer == MODEL else scorer)


def subject(report: Report, row: Criterion | Comparison | FamilyMember | Estimate) -> str:
    """The metric, with its label and slice where there could be doubt."""
    label = f" of {report.labels[row.label].name}" if len(report.labels) > 1 else ""
    part = "" if isinstance(row, Estimate) or not row.slice else f" on the slice {row.slice}"
    if isinstance(row, Criterion) and row.gap:
        return f"{row.metric} gap{label} for {row.slice}"
    return f"{row.metric}{label}{part}"


def unit_of_metric(report: Report, metric: str, label: str) -> str | None:
    if METRICS[metric].in_label_units:
        return report.labels[label].unit
    return "targets" if metric == "missed" else None


def subject_on_its_scale(report: Report, row: Criterion | Comparison | Estimate) -> str:
    """For a table: the subject, with its unit, and which way is better unless that is up."""
    better = "lower is better" if direction(row.metric, report.labels[row.label]) < 0 else None
    better = "0 is best" if METRICS[row.metric].is_signed else better
    unit = unit_of_metric(report, row.metric, row.label)
    scale = ", ".join(filter(None, (None if unit == "value" else unit, better)))
    return subject(report, row) + (f" ({scale})" if scale else "")
