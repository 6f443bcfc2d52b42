"""Point estimates on real data, against scikit-learn, a plain count or a published value."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import troth
from tests.shared_data import shared


def precision_in_top(truth, scores, k):
    cut = np.sort(scores)[-k]
    above, tied = scores > cut, scores == cut
    return (truth[above].sum() + (k - above.sum()) * truth[tied].mean()) / k


def oracle(truth, scores):
    flagged = scores >= 0.5
    found = {
        "auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "log_loss": metrics.log_loss(truth, scores),
        "brier": metrics.brier_score_loss(truth, scores),
        "accuracy": metrics.accuracy_score(truth, flagged),
        "precision": metrics.precision_score(truth, flagged),
        "recall": metrics.recall_score(truth, flagged),
        "f1": metrics.f1_score(truth, flagged),
        "missed": (truth & ~flagged).sum(),
        "precision@list": precision_in_top(truth, scores, 500),
        "recall@list": precision_in_top(truth, scores, 500) * 500 / truth.sum(),
        "alert_precision@budget": precision_in_top(truth, scores, 50),
    }
    for percent in (1, 5, 10):
        k = -(-len(truth) * percent // 100)
        found[f"lift@{percent}pct"] = precision_in_top(truth, scores, k) / truth.mean()
        found[f"capture@{percent}pct"] = precision_in_top(truth, scores, k) * k / truth.sum()
    return found


def test_a_trained_churn_model_against_a_rule_matches_scikit_learn():
    customers = pd.read_csv(shared("telco_churn/Telco-Customer-Churn.csv"))
    columns = ["tenure", "MonthlyCharges", "Contract", "InternetService", "PaymentMethod"]
    features, truth = pd.get_dummies(customers[columns]), (customers.Churn == "Yes").to_numpy()
    fitted = LogisticRegression(solver="liblinear").fit(features[:4000], truth[:4000])
    model = fitted.predict_proba(features[4000:])[:, 1]
    test = customers[4000:]
    rule = np.where(test.Contract == "Month-to-month", 0.5, 0.1)
    ours, theirs = oracle(truth[4000:], model), oracle(truth[4000:], rule)

    result = troth.compare(
        test.Churn,
        model,
        {"rule": rule},
        list(ours),
        test.customerID,
        list_size=500,
        alert_budget=50,
    )
    assert {c.metric: c.model for c in result.criteria} == pytest.approx(ours, rel=1e-12)
    assert {c.metric: c.reference for c in result.criteria} == pytest.approx(theirs, rel=1e-12)
    failed = {c.metric: c.shortfall for c in result.criteria if c.result != "pass"}
    assert (failed["recall"], failed["missed"]) == ("worse", "worse")
    assert "auc" not in failed


def test_asah_gives_the_published_aucs_and_delong_tests():
    patients = pd.read_csv(shared("asah/asah.csv"))
    published = json.loads(shared("asah/expected.json").read_text())

    def against(model, reference, **settings):
        references = {reference: patients[reference]}
        return troth.compare(
            patients.outcome, patients[model], references, positive="Poor", **settings
        )

    assert against("wfns", "ndka").overall == "pass"
    assert against("ndka", "s100b").overall == "fail"
    for test in published["paired_tests"]:
        (found,) = against(test["a"], test["b"], method="delong").criteria
        assert found.model == pytest.approx(published["auc"][test["a"]], rel=1e-12)
        assert found.p_value == pytest.approx(test["p_two_sided"], rel=1e-9)
        assert found.ci == pytest.approx(test.get("diff_ci95", found.ci), rel=1e-9)


def test_class_probabilities_and_regression_give_the_published_values():
    published = json.loads(shared("yardstick/expected.json").read_text())
    jobs = pd.read_csv(shared("yardstick/hpc_cv.csv"))
    shares = jobs[sorted(jobs.obs.unique())].to_numpy()
    flat = {"flat": np.full(shares.shape, 0.25)}
    found = troth.compare(
        jobs.obs, shares, flat, ["accuracy", "macro_auc", "macro_f1"], resamples=100
    )
    expected = [published["hpc_cv"][name] for name in ("accuracy", "roc_auc_ovr_macro", "f1_macro")]
    assert [c.model for c in found.criteria] == pytest.approx(expected, rel=1e-12)

    compounds = pd.read_csv(shared("yardstick/solubility_test.csv"))
    mean = {"mean": np.full(len(compounds), compounds.solubility.mean())}
    mae, r2, rmse = troth.compare(
        compounds.solubility, compounds.prediction, mean, ["mae", "r2", "rmse"]
    ).criteria
    assert (round(mae.model, 3), round(rmse.model, 3)) == (0.545, 0.722)
    assert r2.model == pytest.approx(metrics.r2_score(compounds.solubility, compounds.prediction))
