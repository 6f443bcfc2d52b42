"""Criteria: bars, slices and gaps, from the terms to the verdict."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from tests.unit.judging.building import LABELS, churn, declared, judge, scorers, targets
from troth_contracts.errors import DataLoss, FailedPrecondition, TooLarge
from troth_contracts.report import Basis, Standing
from troth_judging.measuring import measure
from troth_judging.obstacles import obstacles
from troth_judging.recomputing import recompute
from troth_judging.rules import clears, falls_short
from troth_judging.verdict import conclude
from troth_judging.winnability import check_winnable
from troth_reports.verdict.terminal import report_text

TRUTH, GOOD, WEAK = churn(1800)
AGE = np.array(["18-39", "40-59", "60+"] * 600)
BROKEN = np.where(AGE == "60+", 1 - WEAK, GOOD)
REGISTERED = {"dataset_id": "dst_1", "protocol_id": "prt_1"}


def terms(*criteria, **given):
    return declared(**{"metrics": [], "criteria": criteria, "comparator_ids": []} | given)


def rows(**slices):
    columns = {"age": AGE.tolist()} | slices
    return targets(TRUTH, **{f"slice:{name}": values for name, values in columns.items()})


def judged(*criteria, model=GOOD, data=None, basis=(), **given):
    data = rows() if data is None else data
    sealed = scorers(data, model=model, old=WEAK)
    return judge(terms(*criteria, **given), data, sealed, basis=basis)


def results(report):
    return {c.slice: c.result for c in report.verdict.criteria}


def test_a_bar_needs_no_reference_and_passes_only_with_its_whole_interval_inside():
    (found,) = judged({"metric": "auc", "at_least": 0.7}).verdict.criteria
    assert (found.result, found.arm, found.margin) == ("pass", None, None)
    assert found.model == pytest.approx(roc_auc_score(TRUTH, GOOD))
    low, high = found.ci
    for bar, result, shortfall in (
        ({"at_least": low}, "pass", None),
        ({"at_least": low + 1e-9}, "fail", "too_little_data"),
        ({"at_least": high + 1e-9}, "fail", "outside_bar"),
        ({"at_least": 0.5, "at_most": high}, "pass", None),
        ({"at_least": 0.5, "at_most": high - 1e-9}, "fail", "too_little_data"),
        ({"at_most": low - 1e-9}, "fail", "outside_bar"),
    ):
        report = judged({"metric": "auc", **bar})
        (one,), (row,) = report.verdict.criteria, report.evidence.comparisons
        assert (one.result, one.shortfall) == (result, shortfall)
        assert clears(report.terms, row) == (result == "pass")
        assert falls_short(report.terms, row) == (shortfall == "outside_bar")


def test_the_short_form_and_the_long_form_give_the_same_figures():
    data = rows()
    sealed = scorers(data, model=GOOD, old=WEAK)
    (short,) = judge(declared(margins={"auc": 0.01}), data, sealed).verdict.criteria
    (long,) = judged({"metric": "auc", "margin": 0.01}, comparator_ids=["old"]).verdict.criteria
    assert long.model_copy(update={"scope": None}) == short


def test_a_model_that_is_broken_on_one_slice_fails_and_the_report_recomputes():
    criteria = [
        {"metric": "auc"},
        {"metric": "auc", "each": "age", "margin": -0.05},
        {"metric": "auc", "where": {"AGE": "18-39"}, "at_least": 0.7},
    ]
    report = judged(*criteria, model=BROKEN, comparator_ids=["old"])
    assert results(report) == {
        None: "pass",
        "AGE = 18-39": "pass",
        "age = 18-39": "pass",
        "age = 40-59": "pass",
        "age = 60+": "fail",
    }
    (failed,) = (c for c in report.verdict.criteria if c.result == "fail")
    assert failed.model == pytest.approx(roc_auc_score(TRUTH[2::3], BROKEN[2::3]))
    assert (report.verdict.overall, failed.conclusion, len(report.family)) == ("fail", "harm", 4)
    assert recompute(report, rows(), scorers(rows(), model=BROKEN, old=WEAK)) == []
    text = report_text(report)
    assert text.index("60+") < text.index("18-39")


def test_a_gap_has_a_row_for_every_pair():
    gap = {"metric": "recall", "gap": "age", "at_most": 0.2}
    assert judged(gap).verdict.overall == "pass"
    report = judged(gap, model=BROKEN)
    assert results(report) == {
        "age = 18-39 vs 40-59": "pass",
        "age = 18-39 vs 60+": "fail",
        "age = 40-59 vs 60+": "fail",
    }
    young, old = (recall_score(TRUTH[at::3], BROKEN[at::3] >= 0.5) for at in (0, 2))
    assert report.verdict.criteria[1].difference == pytest.approx(young - old)


def test_a_gap_is_bounded_in_both_directions():
    first_is_worse = np.where(AGE == "18-39", 1 - WEAK, GOOD)
    report = judged({"metric": "recall", "gap": "age", "at_most": 0.2}, model=first_is_worse)
    assert [c.result for c in report.verdict.criteria] == ["fail", "fail", "pass"]


@pytest.mark.parametrize(
    ("criterion", "reason"),
    [
        ({"each": "region", "at_least": 0.6}, "slice_not_in_dataset"),
        ({"gap": "region", "at_most": 0.5}, "slice_not_in_dataset"),
        ({"where": {"age": "90+"}, "at_least": 0.6}, "too_few_units"),
        ({"where": {"size": "tiny"}, "at_least": 0.6}, "too_few_units"),
        ({"each": "size", "at_least": 0.6}, "too_few_units"),
        ({"gap": "size", "at_most": 0.5}, "too_few_units"),
        ({"gap": "same", "at_most": 0.5}, "too_few_units"),
        ({"each": "age", "at_least": 0.6, "min_units": 601}, "too_few_units"),
    ],
)
def test_a_slice_that_is_small_empty_or_absent_is_never_skipped(criterion, reason):
    data = rows(size=["tiny"] * 7 + ["big"] * 1793, same=["x"] * 1800)
    report = judged({"metric": "auc", **criterion}, data=data)
    assert report.verdict.overall == "incomplete"
    for found in (c for c in report.verdict.criteria if c.result != "pass"):
        assert (found.reason, found.model, found.ci) == (reason, None, None)
    assert obstacles(report.terms, LABELS, data, scorers(data, model=GOOD))


@pytest.mark.parametrize(
    "criterion",
    [
        {"metric": "auc", "each": "age", "at_least": 0.6},
        {"metric": "auc", "gap": "age", "at_most": 0.2},
        {"metric": "auc", "where": {"age": "60+"}, "at_least": 0.7},
    ],
)
def test_blanking_the_slice_of_the_bad_rows_is_no_way_out(criterion):
    bad = (AGE == "60+") & (np.arange(1800) >= 450)
    data = rows(age=[None if hide else age for hide, age in zip(bad, AGE.tolist(), strict=True)])
    report = judged(criterion, model=np.where(bad, 1 - WEAK, GOOD), data=data)
    failed = [c.slice for c in report.verdict.criteria if c.result == "fail"]
    assert failed
    assert all("blank" in name for name in failed)


def test_a_few_blanks_do_not_stop_a_where():
    data = rows(age=[None] * 3 + AGE[3:].tolist())
    report = judged({"metric": "auc", "where": {"age": "60+"}, "at_least": 0.7}, data=data)
    assert results(report) == {"age = 60+": "pass", "age = 60+ or blank": "pass"}


def test_a_report_that_spends_no_look_tells_nothing_of_small_slices():
    data = rows(pair=[str(row // 9) for row in range(1800)])
    criterion = {"metric": "auc", "each": "pair", "at_least": 0.6, "min_units": 2}
    shuffled = data.with_columns(pl.col("label:y").shuffle(1))
    one, other = (judged(criterion, data=it, basis=REGISTERED) for it in (data, shuffled))
    assert one.verdict.spent_no_look
    assert one.document() == other.document()


def test_too_many_pairs_are_refused_before_any_is_measured():
    data = rows(shop=[str(row % 46) for row in range(1800)])
    with pytest.raises(TooLarge, match="one for every pair"):
        judged({"metric": "auc", "gap": "shop", "at_most": 0.1}, data=data)


def test_a_measurement_that_lacks_a_slice_gives_no_verdict():
    protocol, data = terms({"metric": "auc", "each": "age", "at_least": 0.6}), rows()
    measurement = measure(protocol, LABELS, data, scorers(data, model=BROKEN), 0)
    evidence = measurement.evidence
    cut = evidence.model_copy(update={"comparisons": evidence.comparisons[:2]})
    with pytest.raises(DataLoss):
        conclude(
            protocol,
            LABELS,
            measurement.model_copy(update={"evidence": cut}),
            Standing(confirmatory=True),
            Basis(protocol_fingerprint="sha256:" + "0" * 64),
        )


def test_a_relative_margin_takes_the_harder_end_of_the_references_interval():
    for share, end in ((0.05, 1), (-0.05, 0)):
        report = judged({"metric": "auc", "relative_margin": share}, comparator_ids=["old"])
        (old,) = (one for one in report.evidence.metrics if one.scorer == "old")
        assert report.verdict.criteria[0].margin == pytest.approx(share * old.ci[end])


def test_a_bar_that_a_perfect_model_cannot_show_is_unwinnable():
    check_winnable(terms({"metric": "auc", "each": "age", "at_least": 0.9}), LABELS, rows(), {}, 0)
    check_winnable(terms({"metric": "auc", "at_most": 0.95}), LABELS, rows(), {}, 0)
    for criterion in ({"at_least": 0.9999}, {"where": {"age": "90+"}, "at_least": 0.6}):
        with pytest.raises(FailedPrecondition, match="perfect model"):
            check_winnable(terms({"metric": "auc", **criterion}), LABELS, rows(), {}, 0)


def test_entities_on_both_sides_of_a_gap_widen_it():
    gap = {"metric": "accuracy", "gap": "age", "at_most": 0.2}
    spanning = targets(TRUTH, entity=[f"e{n // 3:04}" for n in range(1800)], **{"slice:age": AGE})
    apart, shared = (judged(gap, data=it).verdict.criteria[0] for it in (rows(), spanning))
    assert apart.difference == shared.difference
    assert np.ptp(shared.ci) == pytest.approx(2**0.5 * np.ptp(apart.ci), rel=0.01)


@pytest.mark.parametrize(("cell", "written"), [("1", 1), ("True", True), ("é", "E\u0301")])
def test_a_where_value_matches_however_it_is_written(cell, written):
    data = rows(kind=[cell, "other"] * 900)
    report = judged({"metric": "auc", "where": {"kind": written}, "at_least": 0.7}, data=data)
    assert [(c.result, c.units) for c in report.verdict.criteria] == [("pass", 900)]
