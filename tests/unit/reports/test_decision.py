"""What a report leads with, and what its saved copies hold."""

import csv
import io

import pytest
from pydantic import ValidationError

import troth
from tests.unit.judging.building import churn, declared, judge, scorers, targets, terms
from tests.unit.reports import sample_reports
from troth_contracts.evidence import ReadinessCheck
from troth_contracts.refusals import invalid_fields
from troth_contracts.report import Standing
from troth_metrics.catalog import METRICS
from troth_reports.backtest.charts import lead_charts
from troth_reports.formats import markdown
from troth_reports.formatting import digits_apart, number
from troth_reports.jobs import why_failed
from troth_reports.plots.charts import line_style
from troth_reports.verdict.decision import OnRecord, decide
from troth_reports.verdict.export import report_csv
from troth_reports.verdict.html import report_html
from troth_reports.verdict.sentences import criterion_sentence, readiness
from troth_reports.verdict.terminal import report_text

TRUTH, GOOD, WEAK = churn()
ROWS = targets(TRUTH)
RECORD = OnRecord(report_id="rpt_77", dataset="may holdout", position=4321)


def report(model=GOOD, old=WEAK, protocol=None, **options):
    return judge(protocol or declared(), ROWS, scorers(ROWS, model=model, old=old), **options)


def exploratory(reason, **more):
    return Standing(confirmatory=False, not_confirmatory_because=(reason,), **more)


def test_only_a_pass_that_counts_may_ship():
    passed = report()
    assert (decide(passed).tone, decide(passed).title) == ("pass", "May ship: the model passed.")
    for found, words in (
        (decide(passed, OnRecord(withdrawal="Too lax.")), "withdrawn: Too lax."),
        (decide(passed, OnRecord(untrusted_references=True)), "steward"),
        (decide(report(standing=exploratory("reused_holdout"))), "looked at before"),
        (decide(report(old=[None] * 400)), "Not evaluated: auc."),
    ):
        assert (found.tone, found.answer) == ("open", "Not cleared to ship")
        assert words in found.reason
    failed = decide(report(WEAK, GOOD))
    assert (failed.tone, failed.answer) == ("fail", "Do not ship")
    assert "worse than old's" in failed.reason


def test_a_trial_claims_no_evaluations_number():
    standing = exploratory("validation_split", protocol_attempt=3)
    trial = report(standing=standing, basis={"split": "validation"})
    assert "passed a trial" in decide(trial).title
    assert "evaluation 3" not in report_text(trial)
    assert "evaluation 3" in report_text(report(standing=standing))


@pytest.mark.parametrize("width", [80, 120])
def test_a_long_name_pushes_no_figure_out_of_a_terminal(width):
    text = report_text(sample_reports.evaluation("W" * 150), width=width)
    assert max(map(len, text.splitlines())) <= width


def test_a_bound_is_never_written_like_a_figure_that_differs_from_it():
    low = report().verdict.criteria[0].ci[0]
    close = report(protocol=declared(margins={"auc": low - 1e-7}))
    said = criterion_sentence(close, close.verdict.criteria[0])
    shown_low, shown_margin = said.split("interval ")[1].split()[0], said.split("above ")[1][:-1]
    assert float(shown_low) > float(shown_margin)
    digits = digits_apart([1000.4], [1000.2])
    assert (number(1000.4, digits=digits), number(1000.2, digits=digits)) == ("1,000.4", "1,000.2")


def test_a_size_beyond_reach_is_not_given_as_a_number():
    gain = report().verdict.criteria[0].improvement
    close = report(protocol=declared(margins={"auc": gain - 1e-4}))
    assert "100 times the data would not tell" in criterion_sentence(close, *close.verdict.criteria)


def test_readiness_names_its_label_and_skips_a_safeguard_that_nobody_asked_for():
    check = {"name": "n", "status": "warn", "label": "y", "detail": "d."}
    checks = [
        ReadinessCheck(check="G1", reason="baseline_unavailable", **check),
        ReadinessCheck(check="G4", **check),
    ]
    assert readiness(report(readiness=checks)) == [("warn", "G4 for churn, n: d.")]
    assert len(readiness(report(protocol=declared(arms=["linear"]), readiness=checks))) == 2


def test_saved_copies_say_which_report_they_are_and_the_csv_has_the_slices():
    found = sample_reports.evaluation("地域")
    assert all(fact in report_html(found, RECORD) for fact in ("rpt_77", "may holdout", "4321"))
    saved = report_csv(found, RECORD)
    assert saved.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))))
    assert {(r["report_id"], r["dataset"], r["ledger_position"]) for r in rows} == {
        ("rpt_77", "may holdout", "4321")
    }
    sliced = [row for row in rows if row["role"] == "slice"]
    assert {row["slice"] for row in sliced} == {"地域 = 地域", "地域 = south", "地域 = (blank)"}
    assert not any(row["result"] for row in sliced)


def test_a_table_gives_the_unit_and_says_when_lower_is_better():
    rows = targets([0] * 400, "cost")
    protocol = declared(labels=["cost"], metrics=["mean"])
    found = judge(protocol, rows, scorers(rows, "cost", model=WEAK, old=GOOD))
    assert "mean (USD, lower is better)" in report_html(found)


def test_curves_differ_in_style_and_a_difference_is_named_as_one():
    names = [f"r{n}" for n in range(35)]
    assert len({line_style(name, names) for name in names}) == 35
    backtest = sample_reports.backtest("m")
    legends = [chart.series[0].name for chart in lead_charts(backtest, backtest.labels[0])[1:]]
    assert "m 2 minus m 1" in legends


def test_markdown_keeps_a_sentence_as_text():
    assert markdown.sentence("<b> [a](b) @you macro_f1\n") == r"\<b\> \[a\](b) \@you macro_f1\\n"


def test_messages_are_in_the_users_words():
    assert why_failed("job_failed:worker_died").startswith("It stopped because its worker died")
    assert METRICS.why_unknown("roc_auc").startswith(
        "There is no metric 'roc_auc'. Choose from auc"
    )
    assert "Choose from brier" not in METRICS.why_unknown("err")
    for fields in ({"metrics": "auc"}, {"labels": []}, {"method": 3}, {"dataset_id": "may"}):
        with pytest.raises(ValidationError) as caught:
            terms(**fields)
        said = invalid_fields(caught.value).detail.lower()
        assert not any(word in said for word in ("tuple", "validation", "instance", "pattern"))


def test_a_frame_marks_the_rows_that_decide():
    halves = ["a", "b"] * 200
    frame = troth.compare(TRUTH, GOOD, {"old": WEAK}, slices={"half": halves}).to_frame()
    assert frame["role"].to_list() == ["criterion", "slice", "slice"]
