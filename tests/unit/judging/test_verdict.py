import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tests.unit.judging.building import (
    FIRST_LOOK,
    LABELS,
    churn,
    criterion,
    declared,
    judge,
    scorers,
    targets,
)
from troth_contracts.errors import DataLoss
from troth_contracts.evidence import Comparison, Measurement, SafeguardStatus
from troth_contracts.report import Basis, Report, Standing
from troth_judging.measuring import measure
from troth_judging.rules import interval_rule
from troth_judging.verdict import conclude
from troth_ledger.canonical import canonical
from troth_reports.verdict.sentences import sentences

TRUTH, GOOD, WEAK = churn()
ROWS = targets(TRUTH)
SEALED = scorers(ROWS, model=GOOD, old=WEAK)
BASIS = Basis(protocol_fingerprint="sha256:" + "0" * 64)


@pytest.mark.parametrize(
    ("ci", "margin", "result", "shortfall"),
    [
        ((0.0101, 0.05), 0.01, "pass", None),
        ((0.01, 0.05), 0.01, "fail", "too_little_data"),
        ((-0.009, -0.001), -0.01, "pass", None),
        ((-0.05, -0.001), -0.01, "fail", "too_little_data"),
        ((-0.05, -0.02), -0.01, "fail", "worse"),
        ((0.001, 0.009), 0.01, "fail", "below_margin"),
        ((0.05, 0.05), 0.0, "not_evaluated", None),
    ],
)
def test_only_a_lower_bound_strictly_above_the_margin_passes(ci, margin, result, shortfall):
    found = Comparison(label="y", metric="auc", arm="old", ci=ci, improvement=sum(ci) / 2, units=99)
    judged = interval_rule(declared(margins={"auc": margin}), found)
    assert (judged.result, judged.shortfall) == (result, shortfall)


def test_where_lower_is_better_the_improvement_is_minus_the_difference():
    found = criterion(declared(metrics=["brier"]), ROWS, model=GOOD, old=WEAK)
    assert found.result == "pass"
    assert found.improvement == -found.difference == found.reference - found.model


def test_the_estimate_of_units_needed_is_enough():
    def passes(count, seed):
        random = np.random.default_rng(seed)
        rows = targets([0] * count, "cost")
        gain = random.normal(size=count)
        gain += 0.12 - (gain.mean() if seed == 0 else 0)
        protocol = declared(labels=["cost"], metrics=["mean"], method={"resamples": 400})
        return criterion(protocol, rows, "cost", model=5 - gain, old=[5.0] * count)

    pilot = passes(100, seed=0)
    assert pilot.shortfall == "too_little_data"
    results = [passes(pilot.units_needed, seed).result for seed in range(1, 101)]
    assert 68 <= results.count("pass") <= 92


def test_each_label_is_judged_by_its_own_metrics_and_every_decision_metric():
    spend = np.random.default_rng(0).normal(size=len(TRUTH))
    rows = ROWS.with_columns(pl.Series("label:spend", spend))
    sealed = {
        name: {"": SEALED[name][""].with_columns(pl.Series("score:spend", spend * weight))}
        for name, weight in (("model", 0.9), ("old", 0.1))
    }
    protocol = declared(labels=["y", "spend"], metrics=["r2", "lift@10pct", "auc"])
    verdict = judge(protocol, rows, sealed).verdict
    assert [(c.label, c.metric, c.reason or c.result) for c in verdict.criteria] == [
        ("spend", "lift@10pct", "metric_not_applicable"),
        ("spend", "r2", "pass"),
        ("y", "auc", "pass"),
        ("y", "lift@10pct", "pass"),
    ]
    assert verdict.overall == "incomplete"


def test_the_reason_given_is_the_first_that_applies():
    """Every fault starts present, and they are mended one at a time."""

    def reason(mended):
        truth = [0] * 29 + [1] if mended == 5 else [0, 1] * 15 if mended > 5 else [0] * 30
        rows = targets([None, *truth[1:]] if mended < 4 else truth)
        model = [0.5] * 30 if mended > 2 else [0.5] * 29 + [None]
        status = ("failed", "skipped", "fitted")[min(mended, 2)]
        report = judge(
            declared(comparator_ids=[], arms=["linear"], method={"kind": "delong"}),
            rows,
            scorers(rows, model=model, linear=[0.5] * 30),
            safeguards=[SafeguardStatus(arm="linear", label="y", status=status)],
        )
        assert report.verdict.overall == "incomplete"
        assert report.verdict.criteria[0].ci is None
        return report.verdict.criteria[0].reason

    assert [reason(mended) for mended in range(7)] == [
        "reference_failed",
        "reference_skipped_label",
        "missing_scores",
        "unknown_outcomes",
        "single_class",
        "too_few_units",
        "degenerate_interval",
    ]


def test_a_failure_outranks_a_criterion_that_was_not_evaluated():
    skipped = [SafeguardStatus(arm="gbdt", label="y", status="skipped")]
    report = judge(
        declared(arms=["gbdt"]), ROWS, scorers(ROWS, model=WEAK, old=GOOD), safeguards=skipped
    )
    assert [c.result for c in report.verdict.criteria] == ["not_evaluated", "fail"]
    assert report.verdict.overall == "fail"
    assert "It is worse" in sentences(report)[1]


@pytest.mark.parametrize(("blank", "reason"), [(28, None), (29, "unknown_outcomes")])
def test_unknown_outcomes_are_allowed_up_to_the_declared_share_exactly(blank, reason):
    rows = targets([None] * blank + TRUTH[blank:].tolist())
    found = criterion(declared(max_unlabelled_share=0.07), rows, model=GOOD, old=WEAK)
    assert (found.reason, found.units) == (reason, 400 - blank)


def test_censored_targets_are_not_unknown_outcomes_and_need_no_score():
    rows = targets([None] * 100 + TRUTH[100:].tolist(), **{"censored:y": np.arange(400) < 100})
    model = [None] * 100 + GOOD[100:].tolist()
    found = criterion(declared(), rows, model=model, old=WEAK)
    assert (found.result, found.units) == ("pass", 300)


def test_only_the_asked_split_is_judged():
    rows = targets(TRUTH, split=["validation"] * 150 + ["train"] * 50 + ["test"] * 200)
    for split, units in (("validation", 150), ("test", 200)):
        assert judge(declared(), rows, SEALED, split=split).verdict.criteria[0].units == units


def test_each_of_several_looks_is_judged_at_its_share_of_alpha():
    five = judge(declared(looks=5), ROWS, SEALED).evidence
    assert five == judge(declared(alpha=0.01), ROWS, SEALED).evidence
    assert five.comparisons[0].ci[0] < judge(declared(), ROWS, SEALED).evidence.comparisons[0].ci[0]


def test_a_reused_holdout_keeps_its_numbers_and_says_what_to_do():
    standing = Standing(confirmatory=False, not_confirmatory_because=["reused_holdout"])
    first, second = judge(declared(), ROWS, SEALED), judge(declared(), ROWS, SEALED, standing)
    assert (second.verdict.overall, second.evidence) == ("pass", first.evidence)
    assert [r.verdict.criteria[0].conclusion for r in (first, second)] == [
        "benefit",
        "inconclusive",
    ]
    assert "fresh test data" in sentences(second)[-1]


@pytest.mark.parametrize("other", [{"metrics": ["auc", "f1"]}, {"looks": 2}, {"arms": ["gbdt"]}])
def test_a_measurement_of_other_terms_gives_no_verdict(other):
    measurement = measure(declared(), LABELS, ROWS, SEALED, 0)
    with pytest.raises(DataLoss, match="measurement_not_as_declared"):
        conclude(declared(**other), LABELS, measurement, FIRST_LOOK, BASIS)


def test_a_measurement_and_a_report_survive_storage():
    protocol = declared(metrics=["auc", "missed"])
    measurement = measure(protocol, LABELS, ROWS, SEALED, 0)
    assert Measurement.model_validate_json(canonical(measurement.document())) == measurement
    report = conclude(protocol, LABELS, measurement, FIRST_LOOK, BASIS)
    stored = canonical(report.document())
    assert Report.model_validate_json(stored) == report
    assert b'"reason":null' in stored


def test_declaring_concluding_and_drawing_load_no_numeric_library():
    code = (
        "import sys, troth_domain.terms, troth_judging.verdict, troth_reports.verdict.export, "
        "troth_reports.verdict.html, troth_reports.verdict.terminal\n"
        "sys.exit(bool({'numpy', 'polars', 'scipy', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
