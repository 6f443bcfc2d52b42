"""A report that spends no look holds nothing about how well any scorer did."""

import numpy as np
import pytest

from tests.unit.judging.building import LABELS, churn, declared, judge, scorers, targets
from troth_contracts.report import Standing
from troth_judging.readiness.checks import check_readiness
from troth_judging.recomputing import recompute
from troth_judging.safeguards.fitting import fit_safeguards
from troth_reports.verdict.html import report_html
from troth_reports.verdict.terminal import report_text

TRUTH, GOOD, WEAK = churn()
FIVE = [1] * 5 + [0] * 395
REGISTERED = {"dataset_id": "dat_" + "0" * 32}
RUNS = {
    "kind": "runs",
    "runs": [{"model": "a", "reference": "a"}],
    "slices": [{"name": "all", "rule": "beat"}],
}
CASES = {
    "five positives": (FIVE, {"metrics": ["auc", "recall", "f1"], "slices": ["region"]}),
    "one class": ([0] * 400, {"metrics": ["accuracy", "brier"]}),
    "too few entities, with a diagnostic": (
        TRUTH,
        {
            "min_units": 500,
            "comparator_ids": ["old", "other"],
            "diagnostics": [{"candidate": "old", "reference": "other"}],
        },
    ),
    "outcomes still unknown": ([None] * 50 + TRUTH[50:].tolist(), {}),
    "too few for the rule over runs": (TRUTH, {"min_units": 500, "method": RUNS}),
    "a reference with gaps": (TRUTH, {"comparator_ids": ["gappy"]}),
}


def evaluated(truth, terms, model=GOOD, old=WEAK, **options):
    rows = targets(truth, **{"slice:region": ["north", "south"] * 200})
    values = {"model": model, "old": old, "other": old**2, "gappy": [None, *old[1:]]}
    sealed = scorers(rows, **{k: {"a": v} if "method" in terms else v for k, v in values.items()})
    labels, answers = {"y": LABELS["y"]}, next(iter(sealed["model"].values()))
    readiness = check_readiness(rows, labels, answers, fit_safeguards(rows, labels, []))
    options = {"basis": REGISTERED, "readiness": readiness} | options
    return judge(declared(**terms), rows, sealed, **options), rows, sealed


@pytest.mark.parametrize("name", CASES)
def test_a_perfect_model_and_a_useless_one_get_the_same_report(name):
    truth, terms = CASES[name]
    perfect = np.array([0.99 if outcome else 0.01 for outcome in truth])
    report, rows, sealed = evaluated(truth, terms, model=perfect)
    assert report == evaluated(truth, terms, model=WEAK[::-1], old=perfect)[0]
    assert (report.verdict.overall, report.verdict.spent_no_look) == ("incomplete", True)
    assert recompute(report, rows, sealed) == []
    assert "spent no look" in " ".join(report_text(report).split())
    assert "spent no look" in report_html(report)


@pytest.mark.parametrize("terms", [{"comparator_ids": ["gappy"]}, {"min_class_units": 390}])
def test_the_base_rate_cannot_be_had_for_nothing(terms):
    assert evaluated(TRUTH, terms)[0] == evaluated([1] * 30 + [0] * 370, terms)[0]
    assert "the rarest has 5" in evaluated(FIVE, {})[0].verdict.criteria[0].detail


@pytest.mark.parametrize(
    ("truth", "terms", "options"),
    [
        (FIVE, {}, {"basis": {}}),
        (FIVE, {}, {"standing": Standing(confirmatory=False)}),
        (TRUTH, {"comparator_ids": ["old", "gappy"]}, {}),
        (TRUTH, {}, {"old": 1 - GOOD}),
        (TRUTH, {"metrics": ["log_loss"]}, {"old": GOOD}),
        (FIVE, {"method": RUNS}, {}),
    ],
    ids=["local", "exploratory", "one criterion decides", "reversed", "alike", "runs compared"],
)
def test_any_other_report_shows_its_figures_and_spends_the_look(truth, terms, options):
    report = evaluated(truth, terms, **options)[0]
    assert report.verdict.spent_no_look is None
    assert any(row.value is not None for row in report.evidence.metrics)
