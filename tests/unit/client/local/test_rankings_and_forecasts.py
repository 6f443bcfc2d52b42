"""Rankings, forecasts and latencies in `troth.compare`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk

import troth
from tests.shared_data import shared
from tests.unit.client.local.runs import definition, judged
from tests.unit.judging.building import LABELS, declared, scorers, targets
from tests.unit.stats.literal import literal
from troth.cli.main import main
from troth_judging.obstacles import obstacles


def searches(queries=80, seed=0):
    """Every eighth query has nothing relevant. Each query's scores are on a level of their own."""
    draw, query = np.random.default_rng(seed), np.repeat(np.arange(queries), 12)
    grade = draw.choice(3, len(query), p=[0.5, 0.3, 0.2]) * (query % 8 > 0)
    level = -50 * np.bincount(query, grade)[query]
    return pl.DataFrame(
        {
            "query": [f"q{seed}-{n:03}" for n in query],
            "item_id": (np.arange(len(query)) % 24).astype(str),
            "grade": grade,
            "new": grade + draw.normal(size=len(query)) / 2,
            "old": (level + grade + 3 * draw.normal(size=len(query))).round(),
            "market": np.where(query // 8 % 2, "north", "south"),
        }
    )


ROWS = searches()


def ranked(rows=ROWS, metrics=("ndcg@5", "mrr", "map", "recall@3"), **settings):
    settings = {"entities": rows["query"]} | settings
    return troth.compare(rows["grade"], rows["new"], {"old": rows["old"]}, metrics, **settings)


def reason(call, *arguments, **settings):
    with pytest.raises(troth.TrothError) as refusal:
        call(*arguments, **settings)
    return refusal.value.reason


def test_a_ranking_is_judged_by_query_whatever_the_order_of_the_rows():
    result = ranked(slices={"market": ROWS["market"]})
    assert result.overall == "pass"
    assert {c.units for c in result.criteria} == {80}
    assert result.report.evidence.support[0].queries_without_relevant == 10
    assert "no relevant item of truth: 10" in " ".join(repr(result).split())
    mixed = ROWS.sample(fraction=1, shuffle=True, seed=1)
    assert ranked(mixed, slices={"market": mixed["market"]}).report == result.report


def test_the_command_takes_items_that_recur_across_queries(tmp_path, capsys):
    ROWS.write_csv(path := tmp_path / "search.csv")
    options = "--task ranking --truth grade --entity query --model new --against old"
    with pytest.raises(SystemExit) as stop:
        main(["compare", str(path), *options.split()])
    assert (stop.value.code, "ndcg@10" in capsys.readouterr().out) == (0, True)


def test_a_local_run_judges_a_ranking():
    own = definition(task="ranking", primary_metric="mrr")
    report = judged(ROWS, {"entity": "query", "truth": "grade"}, protocol=own)
    assert report.evidence.metrics[0].value == ranked(metrics="mrr").criteria[0].model


def test_a_constant_scorer_gains_nothing_from_sorted_rows_and_a_reversed_one_is_no_reference():
    assert not ranked(ROWS.sort("grade", descending=True).with_columns(new=0.0))
    backwards = ranked(ROWS.with_columns(old=-pl.col("new")))
    assert {c.reason for c in backwards.criteria} == {"reference_below_chance"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"entities": None}, "queries_required"),
        ({"slices": {"item": ROWS["item_id"]}}, "query_divided"),
        ({"unanswered": 0.1}, "setting_not_for_method"),
        ({"ties": "entity_key"}, "setting_not_for_metric"),
        ({"metrics": ["mrr", "auc"]}, "metric_fits_no_label"),
        ({"metrics": "ndcg@0"}, "unknown_metric"),
    ],
)
def test_what_makes_no_sense_of_a_ranking_is_refused(settings, expected):
    assert reason(ranked, **settings) == expected


def test_forecasts_of_real_sales_equal_their_definitions():
    events = pd.read_csv(shared("cdnow/cdnow_events.csv"), dtype=str)
    shop, day = events.iloc[:, 0].str[-2:], pd.to_datetime(events.iloc[:, 1])
    sales = events.groupby([shop.rename("shop"), day.dt.to_period("M").rename("month")]).size()
    rows = sales.rename("sold").reset_index()
    rows["last"] = rows.groupby("shop").sold.shift()
    rows = rows.dropna().assign(month=lambda it: it.month.astype(str) + "-01")
    before = rows.groupby("shop").sold.shift().to_numpy()
    truth, model = rows.sold.to_numpy(), 0.8 * rows["last"].to_numpy()
    metrics = ["bias", "mase", "pinball@0.25", "wape"]
    result = troth.compare(
        truth, model, rows[["last"]], metrics, rows.shop, times=rows.month, timezone="UTC"
    )
    expected = [literal(metric, truth, model, previous=before) for metric in metrics]
    assert [c.model for c in result.criteria] == pytest.approx(expected, rel=1e-12)
    assert all(c.ci[0] < c.improvement < c.ci[1] for c in result.criteria)


def test_mase_skips_unknown_outcomes_and_a_slice_keeps_its_predecessors():
    draw = np.random.default_rng(0)
    days, truth = pd.date_range("2026-01-01", periods=200, tz="UTC"), draw.normal(size=200).cumsum()
    new, old = truth + draw.normal(size=(2, 200))
    truth[50], odd = np.nan, np.arange(200) % 2 == 1
    series = {"times": days, "block_length": 3, "max_unlabelled_share": 0.01}
    arrays = pd.Series(truth), new, {"old": old}, "mase"
    report = troth.compare(*arrays, slices={"odd": odd}, **series).report
    previous = pd.Series(truth).ffill().shift().to_numpy()
    known, evidence = ~np.isnan(truth), report.evidence
    for rows, (found,) in ((known, evidence.comparisons), (odd, evidence.slices[1].comparisons)):
        expected = literal("mase", truth[rows], new[rows], previous=previous[rows])
        assert found.model == pytest.approx(expected)
    assert reason(troth.compare, *arrays) == "anchors_required"
    assert reason(troth.compare, *arrays, np.arange(200), times=days) == "series_unclear"


def test_rates_and_percentages_of_any_size_on_real_predictions():
    rows = pd.read_csv(shared("yardstick/two_class_example.csv"))
    truth, scores = (rows.truth == "Class1").to_numpy() * 1, rows.Class1.to_numpy()
    metrics = ["recall@fpr=0.01", "recall@fpr=0.25", "lift@2.5pct", "capture@33.3pct", "bias"]
    metrics += ["fpr", "specificity", "balanced_accuracy", "mcc"]
    result = troth.compare(truth, scores, {"coarse": scores.round(1)}, metrics, threshold=0.4)
    for found in result.criteria:
        expected = [literal(found.metric, truth, values) for values in (scores, scores.round(1))]
        assert [found.model, found.reference] == pytest.approx(expected, rel=1e-12)
    assert literal("mcc", truth, scores) == sk.matthews_corrcoef(truth, scores >= 0.4)


def test_a_quantile_on_too_few_rows_is_never_a_pass():
    fast = np.random.default_rng(0).lognormal(size=400)

    def compared(rows):
        slow = {"old": 5 * fast[:rows]}
        return troth.compare(None, fast[:rows], slow, "quantile@0.95", objective="minimize")

    (found,) = compared(60).criteria
    assert (found.result, found.reason) == ("not_evaluated", "too_few_units")
    assert "It takes 72" in found.detail
    assert compared(400).overall == "pass"
    assert troth.plan(compared(400), effect=1000).units == 72
    rows = targets([0] * 60, "cost")
    terms = declared(labels=["cost"], metrics=["quantile@0.95"])
    sealed = scorers(rows, "cost", model=fast[:60], old=fast[60:120])
    assert "quantile@0.95 takes 72" in obstacles(terms, LABELS, rows, sealed)[0]


def test_a_clear_gain_in_a_low_recall_at_a_rate_passes():
    draw = np.random.default_rng(3)
    truth = (draw.random(3000) < 0.25) * 1
    noise = draw.normal(size=3000)
    assert troth.compare(
        truth, 1.6 * truth + noise, {"old": 1.2 * truth + noise}, "recall@fpr=0.01"
    )


def test_a_protocol_judges_mase_on_whole_series_as_compare_does():
    draw = np.random.default_rng(0)
    truth = draw.normal(size=(30, 5)).cumsum(axis=1).ravel()
    new, old = truth + draw.normal(size=(2, 150))
    days = pd.date_range("2026-01-01", periods=5, tz="UTC").tolist() * 30
    series = {"entities": np.arange(150) // 5, "times": days}
    terms = {"name": "p", "provenance": "fixture", "labels": ["y"], "metrics": ["mase"]}
    [found] = troth.compare(truth, new, {"old": old}, protocol=terms, **series).criteria
    assert found.ci == troth.compare(truth, new, {"old": old}, "mase", **series).criteria[0].ci
