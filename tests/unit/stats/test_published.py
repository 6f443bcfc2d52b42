"""Values printed by pROC, R, statsmodels and yardstick."""

import json

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.shared_data import shared
from troth_stats.analysis import analyse, point
from troth_stats.holm import holm
from troth_stats.terms import IntervalMethod, Sample


def published(name):
    return json.loads(shared(name).read_text())


def asah(method, gender=None):
    table = pl.read_csv(shared("asah/asah.csv"))
    table = table.filter(gender=gender) if gender else table
    scorers = {name: table[name].to_numpy() for name in ("wfns", "s100b", "ndka")}
    sample = Sample("binary", (table["outcome"] == "Poor").to_numpy())
    return analyse(sample, scorers, ["auc"], method=method)


def test_delong_agrees_with_proc():
    expected, analysis = published("asah/expected.json"), asah(IntervalMethod("delong"))
    for name, auc in expected["auc"].items():
        estimate = analysis.estimate("auc", name)
        assert estimate.value == pytest.approx(auc, abs=1e-15)
        assert estimate.standard_error**2 == pytest.approx(expected["delong_variance"][name], 1e-13)
    ndka = analysis.estimate("auc", "ndka")
    assert ndka.interval() == pytest.approx(expected["delong_ci95"]["ndka"], abs=1e-14)
    for test in expected["paired_tests"]:
        found = analysis.compare("auc", test["a"], test["b"])
        assert found.improvement / found.standard_error == pytest.approx(test["z"], abs=1e-13)
        assert found.p_value == pytest.approx(test["p_two_sided"], abs=1e-14)
        assert found.interval() == pytest.approx(test["diff_ci95"], abs=1e-14)
    women = asah(IntervalMethod("delong"), "Female").estimate("auc", "ndka")
    assert women.interval() == pytest.approx(expected["ndka_female_only"]["ci95"], abs=1e-10)


def test_the_default_interval_tells_the_asah_scores_apart():
    analysis = asah(IntervalMethod())
    assert analysis.compare("auc", "wfns", "ndka").interval()[0] > 0
    assert analysis.compare("auc", "wfns", "s100b").interval()[0] > 0
    assert analysis.compare("auc", "ndka", "s100b").interval()[0] < 0


def test_paired_t_agrees_with_r():
    expected, table = published("sleep/expected.json"), pl.read_csv(shared("sleep/sleep.csv"))
    groups = {str(g): table.filter(group=g).sort("ID")["extra"].to_numpy() for g in (1, 2)}
    method = IntervalMethod("paired_t", min_units=10)
    analysis = analyse(Sample("measure", np.zeros(10)), groups, ["mean"], method=method)
    found = analysis.compare("mean", "1", "2")
    assert found.difference == pytest.approx(expected["mean_difference"])
    assert round(found.difference / found.standard_error, 4) == expected["t"]
    assert round(found.p_value, 6) == expected["p_two_sided"]
    assert [round(bound, 7) for bound in found.interval()] == expected["ci95"]


def test_mcnemar_agrees_with_r_and_statsmodels():
    for vector in published("mcnemar/mcnemar_vectors.json"):
        counts = np.ravel(vector["table"])
        scorers = {"a": np.repeat([1, 1, 0, 0], counts), "b": np.repeat([1, 0, 1, 0], counts)}
        sample = Sample("measure", np.zeros(counts.sum()))
        analysis = analyse(sample, scorers, ["mean"], method=IntervalMethod("mcnemar"))
        found = analysis.compare("mean", "a", "b")
        if "p_exact_6dp" in vector:
            assert round(found.p_value, 6) == vector["p_exact_6dp"]
        if "p_corrected" in vector:  # At that level the corrected score interval just touches 0.
            assert found.interval(vector["p_corrected"])[0] == pytest.approx(0, abs=2e-6)
        wilson = proportion_confint(scorers["a"].sum(), counts.sum(), method="wilson")
        assert analysis.estimate("mean", "a").interval() == pytest.approx(wilson)


def test_holm_agrees_with_r():
    for vector in published("holm/holm_vectors.json"):
        assert holm(vector["raw_p"]) == pytest.approx(vector["holm"], rel=1e-5)


def test_metrics_agree_with_yardstick():
    expected = published("yardstick/expected.json")
    two = pl.read_csv(shared("yardstick/two_class_example.csv"))
    sample = Sample("binary", (two["truth"] == "Class1").to_numpy())
    for metric in ("auc", "accuracy", "f1", "precision", "recall"):
        value = expected["two_class_example"][metric.replace("auc", "roc_auc")]
        assert point(sample, two["Class1"].to_numpy(), metric) == pytest.approx(value, abs=1e-15)

    hpc, classes = pl.read_csv(shared("yardstick/hpc_cv.csv")), ["VF", "F", "M", "L"]
    sample = Sample("multiclass", np.array([classes.index(c) for c in hpc["obs"]]), classes=4)
    names = {"accuracy": "accuracy", "macro_f1": "f1_macro", "macro_auc": "roc_auc_ovr_macro"}
    for metric, name in names.items():
        value = point(sample, hpc[classes].to_numpy(), metric)
        assert value == pytest.approx(expected["hpc_cv"][name], abs=1e-15)

    truth, answers = pl.read_csv(shared("yardstick/solubility_test.csv")).to_numpy().T
    for metric in ("rmse", "mae"):
        value = point(Sample("regression", truth), answers, metric)
        assert round(value, 3) == expected["solubility_test"][f"{metric}_3dp"]
