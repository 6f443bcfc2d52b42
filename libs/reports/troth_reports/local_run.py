"""A local run's private report, for a terminal, as Markdown and as a web page."""

import json
from collections.abc import Iterator

from troth_contracts.evidence import Evidence, SliceEvidence
from troth_contracts.local_runs import LocalReport
from troth_reports.formats import html, markdown, terminal
from troth_reports.formatting import count, interval, level, number
from troth_reports.table import Column, Table
from troth_reports.verdict.html import report_section
from troth_reports.verdict.sentences import sentences, unit_sentence
from troth_reports.verdict.terminal import report_text
from troth_reports.verdict.weighting import units_cell, weighting_sentences

_HEADLINES = {
    "pass": "Pass",
    "fail": "Fail",
    "investigate": "Investigate, as evidence is missing",
    "measured": "Measured, with no comparison and no quality policy",
}
_FIGURES = (
    Column("metric", "word"),
    Column("of", "word"),
    Column("value", "number"),
    Column("interval", "number"),
)


def run_text(report: LocalReport) -> str:
    paired = report.comparison
    return terminal.blocks(
        f"{terminal.quote(report.name)}: {_HEADLINES[report.overall]}.\n{_standing(report)}",
        *map(terminal.draw, _tables(report)),
        f"{_comparison_title(report)}\n{report_text(paired)}" if paired else "",
    )


def run_markdown(report: LocalReport) -> str:
    lines = [f"# {markdown.quote(report.name)}: {_HEADLINES[report.overall]}", ""]
    lines += [_standing(report), ""]
    for table in _tables(report):
        lines += [*markdown.draw(table), ""]
    if report.comparison:
        said = [f"- {sentence}" for sentence in sentences(report.comparison)]
        lines += [f"## {_comparison_title(report)}", "", *said, ""]
    lines += ["## Definition", "", *(f"    {line}" for line in _definition(report).split("\n"))]
    return "\n".join(lines) + "\n"


def run_html(report: LocalReport) -> str:
    title = f"{report.name}: {_HEADLINES[report.overall]}"
    body = html.section(
        "local_run.html",
        title=title,
        standing=_standing(report),
        tables=_tables(report),
        comparison_title=_comparison_title(report),
        comparison=report.comparison and report_section(report.comparison),
        definition=_definition(report),
    )
    return html.page(title, body)


def _standing(report: LocalReport) -> str:
    # A comparison says what its unit is itself.
    unit = "" if report.comparison else unit_sentence(report.evidence.support, report.entity_column)
    weighted = weighting_sentences(report.evidence.support, report.weight_column)
    unit = " ".join([*weighted, unit])
    return (
        f"Judged under {report.protocol.reference} ({report.protocol.digest}).\nThis run was not "
        "pre-registered, and this report is private: only a receipt is meant for sharing."
        f"\n{unit}"
    ).rstrip()


def _comparison_title(report: LocalReport) -> str:
    return "Paired comparison" + (" (the quality policy decides)" if report.quality else "")


def _definition(report: LocalReport) -> str:
    return json.dumps(report.definition.document(), indent=2)


def _tables(report: LocalReport) -> Iterator[Table]:
    evidence = report.evidence
    units, confidence = count(evidence.support[0].units), level(evidence.level)
    title = f"Metrics on {units} units, with {confidence} intervals"
    yield Table(_FIGURES, list(_figures(report, evidence)), title)
    if evidence.slices:
        columns = [Column("slice"), Column("label"), Column("units", "number"), *_FIGURES]
        rows = [
            (part.column, part.value or "(blank)", units_cell(part.support[0]), *row)
            for part in evidence.slices
            for row in _figures(report, part)
        ]
        yield Table(columns, rows, "By slice")
    if report.quality:
        found = [(rule.rule.kind, rule.result, rule.detail) for rule in report.quality.rules]
        header = (Column("rule", "word"), Column("result", "result"), Column("finding"))
        yield Table(header, found, "Quality policy")
    if failed := [(check.check, check.detail) for check in report.audit if not check.passed]:
        columns = [Column("check", "word"), Column("finding", "word")]
        yield Table(columns, failed, "Audit: failed checks")


def _figures(report: LocalReport, evidence: Evidence | SliceEvidence) -> Iterator[tuple[str, ...]]:
    for metric in report.definition.metrics:
        name = metric + (" (primary)" if metric == report.definition.primary_metric else "")
        for one in evidence.metrics:
            if one.metric == metric:
                span = one.reason or interval(one.ci, signed=False)
                yield name, one.scorer, number(one.value), span
        for paired in evidence.comparisons:
            if paired.metric == metric:
                span = paired.reason or interval(paired.ci)
                yield name, "improvement", number(paired.improvement, signed=True), span
