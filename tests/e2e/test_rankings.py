"""A ranking, from its declaration to a verdict, and its spent queries afterwards."""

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
