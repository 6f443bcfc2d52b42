"""What the human marks changed: the judge's bias for each scorer, and what the judge added."""

from collections.abc import Iterator

from troth_contracts.evidence import JudgeBias
from troth_contracts.protocol import MODEL
from troth_contracts.report import Report
from troth_reports.formatting import interval, level, number
from troth_reports.verdict.naming import name_of


def judge_notes(report: Report) -> Iterator[str]:
    marks = report.evidence.human_marks
    if marks is None:
        if report.terms.human_check:
            yield "These are the judge's own scores. No human marks correct them in a trial."
        return
    chosen = "" if report.evaluation_basis.human_check_key else ", which must be a random subset"
    yield (
        f"The judge is corrected by human marks on {marks.units:,} units{chosen}. The figures "
        "estimate what people would say of them all."
    )
    for row in marks.judge:
        yield _bias(row, name_of(report, row.scorer), level(report.evidence.level))
    for row in [row for row in marks.judge if row.scorer != MODEL] or marks.judge:
        result = "" if row.scorer == MODEL else f" against {name_of(report, row.scorer)}"
        yield (
            f"With the judge, the result{result} is worth {row.marks_worth:,} human marks."
            if row.marks_worth > marks.units
            else f"The judge adds nothing to the result{result}: it is worth just those marks."
        )


def _bias(row: JudgeBias, name: str, confidence: str) -> str:
    spread = f" ({confidence} interval {interval(row.ci)})" if row.ci else ""
    lean = ""
    if row.ci and (row.ci[0] > 0 or row.ci[1] < 0):
        lean = f", so it clearly scores {name} too {'high' if row.bias > 0 else 'low'}"
    return (
        f"The judge alone gives {name} {number(row.judge)}. Its bias is "
        f"{number(row.bias, signed=True)}{spread}{lean}."
    )
