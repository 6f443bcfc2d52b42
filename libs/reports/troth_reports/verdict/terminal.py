"""A verdict in a terminal: the result, each interval drawn against its margin, and the reasons."""

from functools import partial

from troth_contracts.report import Report
from troth_reports.formats.terminal import USUAL_WIDTH, blocks, bullets, draw, wrapped
from troth_reports.verdict import looks, sentences, tables
from troth_reports.verdict.decision import UNRECORDED, Decision, OnRecord, decide

_MOST_EXPLAINED = 10
_MOST_PATHS = 3


def report_text(
    report: Report,
    record: OnRecord = UNRECORDED,
    *,
    width: int = USUAL_WIDTH,
    ascii_only: bool = False,
) -> str:
    lead = decision_text(decide(report, record), width)
    return blocks(lead, details_text(report, width=width, ascii_only=ascii_only))


def decision_text(decision: Decision, width: int) -> str:
    return "\n".join(wrapped(text, width) for text in (decision.title, *decision.paragraphs))


def details_text(report: Report, *, width: int, ascii_only: bool) -> str:
    """All that follows the decision."""
    findings = sentences.findings(report)
    if (more := len(findings) - _MOST_EXPLAINED) > 0:
        findings[_MOST_EXPLAINED:] = [f"{more} more are explained by --html and --json."]
    diagnostics = [member for member in report.family if member.role == "diagnostic"]
    sliced = [(part, row) for part in report.evidence.slices for row in part.comparisons]
    alone = [part for part in report.evidence.slices if not part.comparisons]
    warnings = [
        f"Readiness ({status}) {said}"
        for status, said in sentences.readiness(report)
        if status in ("warn", "fail")
    ]
    drawn = partial(draw, width=width, ascii_only=ascii_only)
    return blocks(
        drawn(tables.criteria(report)),
        bullets(findings, width),
        drawn(looks.path_table(looks.paths(report, _MOST_PATHS))),
        drawn(tables.family(report, diagnostics)),
        drawn(tables.slices(report, sliced)),
        drawn(tables.estimates(report, alone)) if alone else "",
        bullets(warnings, width),
        bullets([sentences.unit_of(report), *sentences.caveats(report)], width),
    )
