import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tests.shared_data import shared
from tests.unit.judging.building import churn, declared, judge, scorers, targets
from troth_contracts.evidence import Comparison
from troth_judging.family import conclude_family

PAIRED_T = {"kind": "paired_t", "dependence": "independent", "normal_differences_assumed": True}


def member(p_value, ci=(0.1, 0.2), reason=None):
    fields = {"label": "y", "metric": "auc", "arm": "old", "units": 50}
    return Comparison(**fields, p_value=p_value, ci=ci, reason=reason)


def test_holm_steps_down_and_counts_an_unavailable_member():
    found = conclude_family(declared(), [member(p) for p in (0.01, 0.04, 0.03)], True)
    assert [one.p_adjusted for one in found] == pytest.approx([0.03, 0.06, 0.06])
    found = conclude_family(declared(), [member(0.03), member(None, None, "single_class")], True)
    assert [(one.p_adjusted, one.conclusion) for one in found] == [
        (0.06, "inconclusive"),
        (1, "insufficient_evidence"),
    ]


@pytest.mark.parametrize(
    ("p_value", "ci", "given", "conclusion"),
    [
        (0.05, (0.11, 0.3), {"practical_effect": 0.1}, "benefit"),
        (0.001, (0.1, 0.3), {"practical_effect": 0.1}, "inconclusive"),
        (0.051, (0.11, 0.3), {}, "inconclusive"),
        (0.03, (0.11, 0.3), {"looks": 2}, "inconclusive"),
        (0.001, (-0.3, -0.11), {"practical_effect": 0.1}, "harm"),
        (0.9, (-0.09, 0.09), {"practical_effect": 0.1}, "equivalent"),
        (0.9, (-0.1, 0.09), {"practical_effect": 0.1}, "inconclusive"),
        (0.9, (-1e-9, 1e-9), {}, "inconclusive"),
    ],
)
def test_a_conclusion_needs_the_whole_interval_and_a_confirmatory_look(
    p_value, ci, given, conclusion
):
    for confirmatory, expected in ((True, conclusion), (False, "inconclusive")):
        (found,) = conclude_family(declared(**given), [member(p_value, ci)], confirmatory)
        assert found.conclusion == expected


def test_a_large_family_draws_enough_resamples_for_holm_to_reject():
    truth, good, weak = churn()
    rows, references = targets(truth), {f"r{n}": np.roll(weak, n) for n in range(12)}
    protocol = declared(comparator_ids=list(references), method={"resamples": 100})
    family = judge(protocol, rows, scorers(rows, model=good, **references)).family
    assert {one.conclusion for one in family} == {"benefit"}


@pytest.mark.parametrize("method", [PAIRED_T, {"kind": "mcnemar"}])
def test_a_family_of_ten_on_humaneval_agrees_with_scipy_and_statsmodels(method):
    results = pl.read_ndjson(shared("humaneval/humaneval.jsonl"))
    wide = results.pivot("model", index="example_id", values="pass1").drop("example_id")
    ranked = sorted(wide.columns, key=lambda name: (-wide[name].sum(), name))
    names = dict(zip(("model", "a", "b", "c", "d"), ranked[0:25:5], strict=True))
    passed = {scorer: wide[name].to_numpy() for scorer, name in names.items()}
    pairs = [{"candidate": x, "reference": y} for x in "abcd" for y in "abcd" if x < y]
    protocol = declared(
        labels=["ok"],
        metrics=["mean"],
        comparator_ids=list("abcd"),
        diagnostics=pairs,
        method=method,
    )
    rows = targets([0] * 164, "ok")
    report = judge(protocol, rows, scorers(rows, "ok", **passed))

    assert (len(report.family), len(report.verdict.criteria)) == (10, 4)
    p_values = []
    for one in report.family:
        ours, theirs = passed[one.candidate], passed[one.reference]
        if method is PAIRED_T:
            test = ttest_rel(ours, theirs)
            assert one.simultaneous_ci == pytest.approx(tuple(test.confidence_interval(0.995)))
        else:
            test = mcnemar(np.bincount(2 * ours + theirs, minlength=4).reshape(2, 2))
        p_values.append(test.pvalue)
    assert [one.p_value for one in report.family] == pytest.approx(p_values, rel=1e-9)
    adjusted = multipletests(p_values, method="holm")[1]
    assert [one.p_adjusted for one in report.family] == pytest.approx(adjusted, rel=1e-9)
    assert {one.conclusion for one in report.family} == {"benefit", "inconclusive"}
