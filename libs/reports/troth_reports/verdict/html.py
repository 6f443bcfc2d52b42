"""A verdict as a web page, or as a section of one."""

from typing import TYPE_CHECKING

from troth_contracts.report import Report
from troth_reports.formats import html
from troth_reports.table import Table
from troth_reports.verdict import looks, sentences, tables
from troth_reports.verdict.charts import curve_charts
from troth_reports.verdict.decision import UNRECORDED, Decision, OnRecord, decide
from troth_reports.verdict.naming import name_of

if TYPE_CHECKING:
    from markupsafe import Markup

_MOST_PATHS = 12


def report_html(report: Report, record: OnRecord = UNRECORDED) -> str:
    decision = decide(report, record)
    return html.page(decision.title, decision_section(decision) + report_section(report, record))


def decision_section(decision: Decision) -> "Markup":
    return html.section("decision.html", decision=decision)


def report_section(report: Report, record: OnRecord = UNRECORDED) -> "Markup":
    """All that follows the decision."""
    columns = sorted({part.column for part in report.evidence.slices})
    return html.section(
        "verdict.html",
        report=report,
        record=record,
        tone=decide(report, record).tone,
        say=sentences,
        name_of=name_of,
        tables=tables,
        looks=looks,
        paths=looks.paths(report, _MOST_PATHS),
        charts={label: curve_charts(report, label) for label in report.labels},
        slices={column: _slice_table(report, column) for column in columns},
    )


def _slice_table(report: Report, column: str) -> Table:
    """One criterion after another, so that the plots on one axis stand together."""
    parts = [part for part in report.evidence.slices if part.column == column]
    if not parts[0].comparisons:
        return tables.estimates(report, parts)
    found = [
        (part, part.comparisons[place])
        for place in range(len(parts[0].comparisons))
        if any(part.comparisons[place].model is not None for part in parts)
        for part in parts
    ]
    return tables.slices(report, found)
