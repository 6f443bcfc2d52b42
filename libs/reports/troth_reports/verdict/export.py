"""A report as one flat table: a row for each criterion, diagnostic, slice and look."""

from typing import Any

from troth_contracts.evidence import Interval
from troth_contracts.protocol import MODEL
from troth_contracts.report import Report
from troth_reports.formats import csv
from troth_reports.table import Column, Table
from troth_reports.verdict.decision import UNRECORDED, OnRecord, decide
from troth_reports.verdict.naming import name_of, unit_of_metric
from troth_reports.verdict.tables import slice_name
from troth_reports.verdict.weighting import weighting_columns

_FINDINGS = (
    *("slice", "rule", "result", "reason", "model", "reference", "difference", "improvement"),
    *("ci_low", "ci_high", "margin", "p_value", "p_adjusted", "simultaneous_ci_low"),
    *("simultaneous_ci_high", "conclusion", "units", "units_needed", "at_least", "at_most", "gap"),
)


def report_rows(report: Report, record: OnRecord = UNRECORDED) -> list[dict[str, Any]]:
    """Only a row whose `role` is `criterion` decides."""
    evidence = report.evidence
    found = [("criterion", MODEL, c.arm, dict(c)) for c in report.verdict.criteria]
    found += [
        ("diagnostic", member.candidate, member.reference, dict(member) | {"reference": None})
        for member in report.family
        if member.role == "diagnostic"
    ]
    for part in evidence.slices:
        where = {"slice": slice_name(part)}
        units = {support.label: support.units for support in part.support}
        found += [("slice", MODEL, row.arm, dict(row) | where) for row in part.comparisons]
        for one in () if part.comparisons else part.metrics:
            alone = {"model": one.value, "units": units[one.label]}
            found.append(("slice", one.scorer, None, dict(one) | alone | where))
    for look in () if report.verdict.spent_no_look else evidence.looks or ():
        at = {"look": look.look, "level": 1 - look.alpha}
        found += [("look", MODEL, row.arm, dict(row) | at) for row in look.comparisons]
    about = {
        "report_id": record.report_id,
        "dataset": record.dataset,
        "ledger_position": record.position,
        "decision": decide(report, record).answer,
        "error_control": report.verdict.error_control,
    }
    return [_row(report, *one) | about for one in found]


def report_csv(report: Report, record: OnRecord = UNRECORDED) -> bytes:
    rows = report_rows(report, record)
    names = dict.fromkeys(name for row in rows for name in row)
    cells = [[row.get(name) for name in names] for row in rows]
    return csv.draw(Table([Column(name) for name in names], cells))


def _row(
    report: Report, role: str, candidate: str, arm: str | None, values: dict[str, Any]
) -> dict[str, Any]:
    basis, label, metric = report.evaluation_basis, values["label"], values["metric"]
    for name in ("ci", "simultaneous_ci"):
        values |= _bounds(name, values.get(name))
    return {
        "completed_at": basis.completed_at.isoformat() if basis.completed_at else None,
        "protocol": report.terms.name,
        "protocol_fingerprint": basis.protocol_fingerprint,
        "dataset_id": basis.dataset_id,
        "overall": report.verdict.overall,
        "confirmatory": report.verdict.confirmatory,
        "role": role,
        "label": report.labels[label].name,
        "metric": metric,
        "unit": unit_of_metric(report, metric, label),
        "candidate": name_of(report, candidate),
        "arm": name_of(report, arm) or None,
        "level": values.get("level", report.evidence.level),
        **{name: values.get(name) for name in _FINDINGS},
        **({"look": values.get("look")} if report.evidence.looks else {}),
        **weighting_columns(report, label),
    }


def _bounds(name: str, ci: Interval | None) -> dict[str, float]:
    return {f"{name}_low": ci[0], f"{name}_high": ci[1]} if ci else {}
