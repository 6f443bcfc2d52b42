"""Payoffs, a threshold for each scorer, and metrics with a number in their name."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import troth
from tests.unit.client.local.runs import customers, definition, judged
from tests.unit.judging.building import churn, criterion, declared, targets
from troth.cli.main import main
from troth_contracts.declarations import ProtocolDeclared
from troth_contracts.errors import TrothError

TRUTH, GOOD, WEAK = churn(300)
POINTS = 600 + 200 * WEAK


def refusal(**settings):
    with pytest.raises(TrothError) as caught:
        troth.compare(TRUTH, GOOD, {"old": WEAK}, **settings)
    return caught.value


def test_each_scorer_is_cut_at_its_own_threshold_and_paid_by_the_payoffs(tmp_path, capsys):
    pl.DataFrame({"y": TRUTH, "new": GOOD, "old": POINTS}).write_csv(path := tmp_path / "s.csv")
    options = "--truth y --model new --against old --metric profit --payoffs tp=90,fp=-10 --json"
    with pytest.raises(SystemExit):
        main(["compare", str(path), *options.split(), "--threshold=new=0.3", "--threshold=old=690"])
    (found,) = json.loads(capsys.readouterr().out)["verdict"]["criteria"]
    earned = [np.mean(flag * np.where(TRUTH, 90, -10)) for flag in (GOOD >= 0.3, POINTS >= 690)]
    assert [found["model"], found["reference"]] == pytest.approx(earned)

    cuts, payoffs = {"model": 0.3, "old": 690}, {"tp": 90, "fp": -10}
    same = troth.compare(TRUTH, GOOD, {"old": POINTS}, "profit", threshold=cuts, payoffs=payoffs)
    assert list(same.criteria[0].ci) == found["ci"]
    assert "old from 690" in " ".join(repr(same).split())


def test_a_reference_with_no_threshold_of_its_own_takes_the_common_one():
    runs = {"kind": "runs", "runs": [{"model": "a", "reference": "b"}]}
    runs |= {"slices": [{"name": "all", "rule": "hold"}]}
    expected = sk.recall_score(TRUTH, GOOD >= 0.2), sk.recall_score(TRUTH, WEAK >= 0.6)
    for method, new, old in (({}, GOOD, WEAK), (runs, {"a": GOOD}, {"b": WEAK})):
        cuts = {"threshold": 0.6, "thresholds": {"model": 0.2}}
        terms = declared(metrics=["recall"], method=method, **cuts)
        found = criterion(terms, targets(TRUTH), model=new, old=old)
        assert (found.model, found.reference) == pytest.approx(expected)


def test_a_local_run_takes_payoffs_and_thresholds_from_its_definition():
    rules = {"payoffs": {"tp": 9, "fp": -1}, "thresholds": {"model": 0.2, "reference": 0.7}}
    own = definition(primary_metric="profit", **rules)
    rows, report = customers(), judged(columns={"reference": "old"}, protocol=own)
    paid = np.where(rows["churned"], 9, -1)
    earned = [np.mean(paid * (rows[c] >= at).to_numpy()) for c, at in (("new", 0.2), ("old", 0.7))]
    assert [row.value for row in report.evidence.metrics] == pytest.approx(earned)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"metrics": "profit"}, "payoffs_required"),
        ({"metrics": "profit", "payoffs": {"tp": 90, "fp": 10}}, "payoffs_reward_mistakes"),
        ({"metrics": "profit", "payoffs": {}}, "payoffs_reward_mistakes"),
        ({"payoffs": {"tp": 1}}, "setting_not_for_metric"),
        ({"thresholds": {"old": 0.2}}, "setting_not_for_metric"),
        ({"metrics": "fpr", "thresholds": {"older": 0.2}}, "threshold_for_unknown_scorer"),
        ({"metrics": "fpr", "thresholds": {"old": 690}}, "threshold_does_not_fit"),
        (
            {"metrics": "fpr", "threshold": {"old": 0.2}, "unanswered": 0.1},
            "setting_not_for_method",
        ),
    ],
)
def test_a_setting_that_would_mislead_is_refused(settings, reason):
    assert refusal(**settings).reason == reason


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("ece", "readiness check"),
        ("expected_calibration_error", "no valid interval"),
        ("pinball", "pinball@0.9"),
        ("pinball@90", "between 0 and 1"),
        ("pinball@0.90", "needless zeros"),
        ("mc", "mcc"),
    ],
)
def test_an_unknown_metric_is_told_what_to_write(name, advice):
    assert advice in str(refusal(metrics=name))


@pytest.mark.parametrize(
    ("given", "version"),
    [
        ({"metrics": ["lift@5pct", "f1"]}, 1),
        ({"metrics": ["mcc"]}, 2),
        ({"metrics": ["f1"], "thresholds": {"old": 0.1}}, 2),
    ],
)
def test_terms_that_an_older_replica_would_misjudge_are_a_later_event(given, version):
    assert ProtocolDeclared.model_construct(terms=declared(**given)).earliest_version() == version


def test_of_two_biases_the_one_nearer_to_zero_is_the_better():
    draw = np.random.default_rng(0)
    truth = draw.normal(size=400)
    fair = truth + draw.normal(size=400)
    low = truth + draw.normal(size=400) - 1
    for worse in (low, fair + 1, fair - 1):
        assert troth.compare(truth, fair, {"old": worse}, "bias")
        (found,) = troth.compare(truth, worse, {"old": fair}, "bias").criteria
        assert found.shortfall == "worse"
        assert found.model == pytest.approx(np.mean(worse - truth))
    assert not troth.compare(truth, low, {"old": fair + 1}, "bias")
