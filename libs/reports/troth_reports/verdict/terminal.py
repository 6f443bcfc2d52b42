"""A verdict in a terminal: the result, each interval drawn against its margin, and the reasons."""

from collections.abc import Iterator

from troth_contracts.report import Report
from troth_reports.formats.terminal import blocks, bullets, draw
from troth_reports.verdict import looks, sentences, tables

_MOST_EXPLAINED = 10
_MOST_PATHS = 3


def report_text(report: Report, *, width: int = 100, ascii_only: bool = False) -> str:
    findings = sentences.findings(report)
    if (more := len(findings) - _MOST_EXPLAINED) > 0:
        findings[_MOST_EXPLAINED:] = [f"{more} more are explained by --html and --json."]
    diagnostics = [member for member in report.family if member.role == "diagnostic"]
    sliced = [(part, row) for part in report.evidence.slices for row in part.comparisons]
    return blocks(
        sentences.headline(report),
        bullets(sentences.rules_left_out(report), width),
        draw(tables.criteria(report), ascii_only=ascii_only),
        bullets(findings, width),
        draw(looks.path_table(looks.paths(report, _MOST_PATHS)), ascii_only=ascii_only),
        draw(tables.family(report, diagnostics)),
        draw(tables.slices(report, sliced)),
        bullets(_readiness(report), width),
        bullets([sentences.unit_of(report), *sentences.caveats(report)], width),
    )


def _readiness(report: Report) -> Iterator[str]:
    for check in report.readiness:
        if check.status in ("warn", "fail"):
            yield f"Readiness {check.check}, {check.name} ({check.status}): {check.detail}"
