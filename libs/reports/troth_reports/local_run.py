"""A local run's private report, for a terminal, as Markdown and as a web page."""

import json
from collections.abc import Iterator
from dataclasses import replace

from troth_contracts.evidence import Evidence, SliceEvidence
from troth_contracts.local_runs import LocalReport
from troth_contracts.protocol import MODEL
from troth_contracts.quality import RuleResult
from troth_reports.formats import html, markdown, terminal
from troth_reports.formatting import count, interval, level, number, shortened
from troth_reports.table import Column, Table
from troth_reports.verdict.decision import Decision, Tone, decide
from troth_reports.verdict.html import decision_section, report_section
from troth_reports.verdict.sentences import headline, sentences, unit_sentence
from troth_reports.verdict.terminal import decision_text, details_text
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


def run_text(
    report: LocalReport, *, width: int = terminal.USUAL_WIDTH, ascii_only: bool = False
) -> str:
    paired = report.comparison
    details = details_text(paired, width=width, ascii_only=ascii_only) if paired else ""
    return terminal.blocks(
        decision_text(_decide(report), width),
        *(terminal.draw(table, width=width) for table in _tables(report)),
        f"{_comparison_title(report)}\n{headline(paired)}" if paired else "",
        details,
        _standing(report),
    )


def run_markdown(report: LocalReport) -> str:
    decision = _decide(report)
    lines = [f"# {markdown.sentence(decision.title)}", ""]
    for paragraph in (*decision.paragraphs, " ".join(_standing(report).split("\n"))):
        lines += [markdown.sentence(paragraph), ""]
    for table in _tables(report):
        lines += [*markdown.draw(table), ""]
    if report.comparison:
        said = [f"- {markdown.sentence(sentence)}" for sentence in sentences(report.comparison)]
        lines += [f"## {_comparison_title(report)}", "", *said, ""]
    lines += ["## Definition", "", *(f"    {line}" for line in _definition(report).split("\n"))]
    return "\n".join(lines) + "\n"


def run_html(report: LocalReport) -> str:
    decision, paired = _decide(report), report.comparison
    body = html.section(
        "local_run.html",
        standing=_standing(report),
        tables=_tables(report),
        comparison_title=_comparison_title(report),
        comparison_result=paired and headline(paired),
        comparison=paired and report_section(paired),
        definition=_definition(report),
    )
    return html.page(decision.title, decision_section(decision) + body)


def _decide(report: LocalReport) -> Decision:
    """The quality policy decides. Without one the comparison does, and without that nothing."""
    name, rules = shortened(report.name), _failures_first(report)
    warnings = tuple(f"The audit found: {it.detail}" for it in report.audit if not it.passed)
    standing = f"Result: {_HEADLINES[report.overall]}."
    tone: Tone = "open"
    if paired := None if rules else report.comparison:
        names = {**paired.evaluation_basis.names, MODEL: report.name}
        basis = paired.evaluation_basis.model_copy(update={"names": names})
        found = decide(paired.model_copy(update={"evaluation_basis": basis}))
        return replace(found, warnings=warnings, standing=standing)
    if report.overall == "measured":
        answer, what = "No decision", "was only measured"
        reason = "To decide, give a reference or quality rules."
    elif report.overall == "pass":
        tone, answer, what = "open" if warnings else "pass", "Meets its quality policy", "passed"
        reason = "It met every rule."
    else:
        answer, what = "Not cleared to ship", "could not be fully judged"
        if report.overall == "fail":
            tone, answer, what = "fail", "Do not ship", "broke its quality policy"
        more = sum(rule.result != "pass" for rule in rules) - 1
        reason = rules[0].detail if rules else f"{report.definition.primary_metric} is not known."
        reason += f" Other rules that did not pass: {more}." if more > 0 else ""
    return Decision(tone, answer, f"{answer}: {name} {what}.", reason, warnings, standing)


def _failures_first(report: LocalReport) -> list[RuleResult]:
    rules = report.quality.rules if report.quality else ()
    return sorted(rules, key=lambda rule: ("fail", "investigate", "pass").index(rule.result))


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
    if report.quality:
        found = [(rule.rule.kind, rule.result, rule.detail) for rule in _failures_first(report)]
        header = (Column("rule", "word"), Column("result", "result"), Column("finding"))
        yield Table(header, found, "Quality policy")
    if failed := [(check.check, check.detail) for check in report.audit if not check.passed]:
        columns = [Column("check", "word"), Column("finding", "word")]
        yield Table(columns, failed, "Audit: failed checks")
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
