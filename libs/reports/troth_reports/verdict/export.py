"""A report as one flat table: a row for each criterion and diagnostic."""

from typing import Any

from troth_contracts.evidence import Interval
from troth_contracts.protocol import MODEL
from troth_contracts.report import Criterion, FamilyMember, Report
from troth_reports.formats import csv
from troth_reports.table import Column, Table
from troth_reports.verdict.sentences import name_of
from troth_reports.verdict.weighting import weighting_columns

_FINDINGS = (
    *("slice", "rule", "result", "reason", "model", "reference", "difference", "improvement"),
    *("ci_low", "ci_high", "margin", "p_value", "p_adjusted", "simultaneous_ci_low"),
    *("simultaneous_ci_high", "conclusion", "units", "units_needed", "at_least", "at_most", "gap"),
)


def report_rows(report: Report) -> list[dict[str, Any]]:
    rows = [_row(report, c, "criterion", MODEL, c.arm) for c in report.verdict.criteria]
    return rows + [
        _row(report, member, "diagnostic", member.candidate, member.reference)
        for member in report.family
        if member.role == "diagnostic"
    ]


def report_csv(report: Report) -> str:
    rows = report_rows(report)
    columns = [Column(name) for row in rows[:1] for name in row]
    return csv.draw(Table(columns, [list(row.values()) for row in rows]))


def _row(
    report: Report, found: Criterion | FamilyMember, role: str, candidate: str, arm: str | None
) -> dict[str, Any]:
    basis, label = report.evaluation_basis, report.labels[found.label]
    values = dict(found) | _bounds("simultaneous_ci", found.simultaneous_ci)
    values |= _bounds("ci", found.ci) if isinstance(found, Criterion) else {"reference": None}
    in_label_units = found.metric in ("mean", "mae", "rmse")
    return {
        "completed_at": basis.completed_at.isoformat() if basis.completed_at else None,
        "protocol": report.terms.name,
        "protocol_fingerprint": basis.protocol_fingerprint,
        "dataset_id": basis.dataset_id,
        "overall": report.verdict.overall,
        "confirmatory": report.verdict.confirmatory,
        "role": role,
        "label": label.name,
        "metric": found.metric,
        "unit": label.unit if in_label_units else "targets" if found.metric == "missed" else None,
        "candidate": name_of(report, candidate),
        "arm": name_of(report, arm) or None,
        "level": report.evidence.level,
        **{name: values.get(name) for name in _FINDINGS},
        **weighting_columns(report, found.label),
    }


def _bounds(name: str, ci: Interval | None) -> dict[str, float]:
    return {f"{name}_low": ci[0], f"{name}_high": ci[1]} if ci else {}
