"""Weights from a dataset's column to the report."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.unit.judging.building import LABELS, churn, declared, judge, scorers, targets
from troth_contracts.errors import InvalidArgument
from troth_judging.obstacles import obstacles
from troth_judging.readiness.checks import check_readiness
from troth_judging.recomputing import recompute
from troth_judging.safeguards.fitting import fit_safeguards
from troth_reports.verdict.export import report_rows
from troth_reports.verdict.html import report_html
from troth_reports.verdict.terminal import report_text

TRUTH, GOOD, WEAK = churn(600)
WEIGHTS = np.random.default_rng(1).integers(1, 5, 600).astype(float)
REGION = np.array(["north", "south"] * 300)


def weighted(weights=WEIGHTS, truth=TRUTH, **terms):
    rows = targets(truth, weight=weights, **{"slice:region": REGION})
    sealed = scorers(rows, model=GOOD, old=WEAK)
    return judge(declared(**terms), rows, sealed, basis={"weight_column": "spend"}), rows, sealed


def test_criteria_and_slices_are_weighted_and_recompute():
    report, rows, sealed = weighted(slices=["region"])
    assert report.verdict.criteria[0].model == pytest.approx(
        roc_auc_score(TRUTH, GOOD, sample_weight=WEIGHTS)
    )
    north, here = report.evidence.slices[0], REGION == "north"
    assert north.comparisons[0].model == pytest.approx(
        roc_auc_score(TRUTH[here], GOOD[here], sample_weight=WEIGHTS[here])
    )
    kish = WEIGHTS.sum() ** 2 / (WEIGHTS**2).sum()
    assert report.evidence.support[0].effective_units == round(kish, 1)
    assert recompute(report, rows, sealed) == []
    assert recompute(report, rows.with_columns(pl.col("weight").reverse()), sealed)

    said = f"The effective size is {kish:.0f} of 600 units."
    assert said in report_text(report, width=500)
    assert said in report_html(report)
    assert f"300 ({north.support[0].effective_units:.0f} effective)" in report_text(report)
    assert report_rows(report)[0]["weighted_by"] == "spend"


def test_curves_are_weighted_and_no_step_is_one_heavy_row():
    (curves, _), scores = weighted()[0].curves, np.unique(GOOD)
    flagged = np.greater_equal.outer(GOOD, scores).T * WEIGHTS
    roc = {(round(x, 3), round(y, 3)) for x, y in np.column_stack(
        [flagged @ side / (WEIGHTS @ side) for side in (1 - TRUTH, TRUTH)]
    ).tolist()}  # fmt: skip
    assert len(curves.roc) > 10
    assert set(curves.roc[1:]) <= roc

    heavy = np.where(np.arange(600) == GOOD.argmax(), 20.0, 1.0)
    first_step = weighted(heavy)[0].curves[0].gains[1][0] * heavy.sum()
    assert first_step**2 / (400 + first_step - 20) >= 19.5


def test_rows_of_weight_zero_need_no_outcome_and_are_counted_apart():
    zeroed = np.where(np.arange(600) < 50, 0.0, WEIGHTS)
    report, *_ = weighted(zeroed, [None] * 50 + TRUTH[50:].tolist())
    (support,) = report.evidence.support
    assert (support.targets, support.weightless, support.unlabelled) == (550, 50, 0)
    assert report.verdict.overall == "pass"


def test_a_few_unknown_outcomes_may_not_be_much_of_the_weight():
    truth = [None] * 6 + TRUTH[6:].tolist()
    assert weighted(truth=truth, max_unlabelled_share=0.02)[0].verdict.overall == "pass"
    heavy = np.where(np.arange(600) < 6, 50.0, 1.0)
    (found,) = weighted(heavy, truth, max_unlabelled_share=0.02)[0].verdict.criteria
    assert found.reason == "unknown_outcomes"


def test_weights_that_leave_too_few_units_show_before_the_look():
    report, rows, sealed = weighted(np.where(np.arange(600) < 5, 1e4, 1.0), slices=["region"])
    assert report.verdict.criteria[0].reason == "too_few_units"
    assert all(row.value is None for part in report.evidence.slices for row in part.metrics)
    assert "worth only 5" in obstacles(report.terms, LABELS, rows, sealed)[0]


def test_each_entity_counts_alike_in_the_whole_and_in_a_slice():
    codes = np.sort(np.random.default_rng(2).integers(100, size=600))
    rows = targets(TRUTH, entity=[f"{code:03}" for code in codes], **{"slice:region": REGION})
    terms = declared(weighting="entity", slices=["region"])
    report = judge(terms, rows, scorers(rows, model=GOOD, old=WEAK))
    for found, here in (
        (report.evidence, codes >= 0),
        (report.evidence.slices[0], REGION == "north"),
    ):
        shares = 1 / np.bincount(codes[here])[codes[here]]
        expected = roc_auc_score(TRUTH[here], GOOD[here], sample_weight=shares)
        assert found.comparisons[0].model == pytest.approx(expected)
        assert found.support[0].effective_units == found.support[0].units
    assert "so that each entity counts alike" in report_text(report)


def test_pinned_runs_are_weighted():
    rows = targets(TRUTH, "ok", weight=WEIGHTS)
    method = {"kind": "runs", "runs": [{"model": "a", "reference": "a"}]}
    method["slices"] = [{"name": "all", "rule": "beat"}]
    sealed = scorers(rows, "ok", model={"a": GOOD}, old={"a": WEAK})
    report = judge(declared(labels=["ok"], metrics=["mean"], method=method), rows, sealed)
    assert report.verdict.criteria[0].model == pytest.approx(np.average(GOOD, weights=WEIGHTS))


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"weighting": "entity"}, "weights_not_as_declared"),
        ({"weighting": "row"}, "weights_not_as_declared"),
        ({"weighting": "entity", "weight": "spend"}, "weights_not_as_declared"),
        ({"method": {"kind": "delong"}}, "method_takes_no_weights"),
        ({"method": {"kind": "delong"}, "weight": "spend"}, "method_takes_no_weights"),
    ],
)
def test_terms_that_cannot_take_a_column_of_weights(terms, reason):
    with pytest.raises(InvalidArgument) as refused:
        weighted(**terms)
    assert refused.value.reason == reason


def test_safeguards_and_calibration_see_the_population_behind_a_case_control_sample():
    random = np.random.default_rng(0)
    feature = random.normal(size=40_000)
    chance = 1 / (1 + np.exp(3 - feature))
    truth = random.random(40_000) < chance
    kept = truth | (random.random(40_000) < 0.1)
    split = np.where(np.arange(kept.sum()) % 2, "train", "test")
    columns = {"weight": np.where(truth, 1.0, 10.0)[kept], "feature:x": feature[kept]}
    rows, labels = targets(truth[kept], split=split, **columns), {"y": LABELS["y"]}
    fitted = fit_safeguards(rows, labels, ["prevalence", "linear"])
    for answers in fitted.scores(rows).values():
        mean = np.average(answers["score:y"], weights=rows.filter(split="test")["weight"])
        assert mean == pytest.approx(truth.mean(), abs=0.01)
    exact = pl.DataFrame({"score:y": chance[kept][split == "test"]})
    assert {c.check: c.status for c in check_readiness(rows, labels, exact, fitted)}["G4"] == "pass"
