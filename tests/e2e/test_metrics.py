"""Rankings, forecasts and profit, from their declaration to a verdict."""

import numpy as np
import polars as pl
import pytest

from tests.e2e.study import unique
from tests.unit.client.local.test_rankings_and_forecasts import ranked, searches


def test_a_registered_ranking_is_checked_judged_and_spent(client):
    name = unique("search")
    rows = searches(400, int(name[-8:], 16)).with_columns(
        split=pl.when(pl.int_range(pl.len()) < 1200)
        .then(pl.lit("train"))
        .otherwise(pl.lit("test")),
        clicks=pl.col("old") % 7 + pl.col("grade"),
    )
    terms = {"name": name, "provenance": "fixture", "labels": [{"name": name, "task": "ranking"}]}
    terms |= {"metrics": ["ndcg@5", "map"], "comparators": [f"{name}-old"], "slices": ["market"]}
    protocol = client.declare(terms | {"arms": ["prevalence", "linear"]})

    def evaluated(rows, version):
        keys = {"entity": "query", "target": "item_id"}
        dataset = client.add_dataset(
            rows,
            name=f"{name}-{version}",
            labels={name: "grade"},
            split="split",
            slices=["market"],
            features=["clicks"],
            **keys,
        )
        model = client.add_model(f"{name}-new", dataset, version=version)
        client.add_scores(rows, model, column="new", **keys)
        client.add_scores(rows, f"{name}-old", column="old", dataset=dataset, **keys)
        return client.check(model, protocol), client.evaluate(model, protocol).report

    check, report = evaluated(rows, "1")
    assert not check.obstacles
    assert all(0 < it.gain < 0.1 for it in check.smallest_gains)
    assert (report.verdict.overall, report.verdict.confirmatory) == ("pass", True)
    (local,) = ranked(rows.filter(split="test"), "map").criteria
    assert report.verdict.criteria[0].model == pytest.approx(local.model)
    statuses = [found.status for found in report.readiness]
    assert statuses == ["pass", "pass", "pass", "not_evaluated", "pass", "pass"]
    assert not report.curves

    _, again = evaluated(rows.with_columns(query="renamed-" + pl.col("query")), "2")
    assert "reused_holdout" in again.verdict.not_confirmatory_because


def test_thresholds_payoffs_and_a_series_reach_a_registered_verdict(client):
    name = unique("shops")
    draw, row = np.random.default_rng(int(name[-8:], 16)), np.arange(600)
    sold, out = draw.normal(size=600), draw.integers(2, size=600)
    rows = pl.DataFrame(
        {
            "shop": [f"{name}-{n}" for n in row // 6],
            "day": [f"2026-01-0{1 + n}T00:00:00Z" for n in row % 6],
            "id": [f"{name}-{n}" for n in row],
            "sold": sold,
            "out": out,
            "forecast": sold + draw.normal(size=600) / 4,
            "chance": 0.1 + 0.2 * out + draw.random(600) / 20,
            "points": 600 + 20 * out + 30 * draw.normal(size=600),
            "zero": 0.0,
        }
    )
    a, b, old = f"{name}-sold", f"{name}-out", f"{name}-old"
    terms = {"name": name, "provenance": "fixture", "comparators": [old]}
    terms |= {"labels": [{"name": a, "task": "regression"}, {"name": b, "task": "binary"}]}
    terms |= {"thresholds": {"model": 0.2, old: 610}, "payoffs": {"tp": 9, "fp": -4}}
    protocol = client.declare(terms | {"metrics": ["mase", "profit"]})
    keys = {"entity": "shop", "target": "id"}
    dataset = client.add_dataset(
        rows, name=name, labels={a: "sold", b: "out"}, anchor="day", **keys
    )
    model = client.add_model(name, dataset)
    client.add_scores(rows, model, labels={a: "forecast", b: "chance"}, **keys)
    client.add_scores(rows, old, labels={a: "zero", b: "points"}, dataset=dataset, **keys)
    verdict = client.evaluate(model, protocol).report.verdict
    assert verdict.overall == "pass"
    assert {c.metric: c.reference for c in verdict.criteria} == pytest.approx(
        {
            "mase": abs(sold).mean() / abs(np.diff(sold.reshape(-1, 6))).mean(),
            "profit": np.mean((rows["points"] >= 610).to_numpy() * np.where(out, 9, -4)),
        }
    )
