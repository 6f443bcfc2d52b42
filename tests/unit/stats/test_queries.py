"""The ranking task's metrics, against their twins, scikit-learn and ranx."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from tests.shared_data import shared
from tests.unit.stats.literal import literal, weights_of
from troth_stats.analysis import analyse, point
from troth_stats.terms import IntervalMethod, Sample
from troth_stats.units import Units

METRICS = ["ndcg@1", "ndcg@3", "ndcg@10", "recall@2", "recall@10", "mrr", "map"]
RANX = """
import json, sys
from ranx import Qrels, Run, evaluate
cases, metrics = json.load(sys.stdin)
print(json.dumps([evaluate(Qrels(qrels), Run(run), metrics) for qrels, run in cases]))
"""


def lists(queries, seed=0, longest=30):
    """Graded relevance, some queries with nothing relevant, and scores with no ties."""
    draw = np.random.default_rng(seed)
    query = np.repeat(np.arange(queries), draw.integers(1, longest + 1, queries))
    grades = draw.choice(4, len(query), p=[0.7, 0.15, 0.1, 0.05]).astype(float)
    return Sample("ranking", grades, query), grades + 2 * draw.normal(size=len(query))


def churn_by_tenure():
    """Customers of one tenure are a query, and those who left are relevant."""
    rows = pd.read_csv(shared("telco_churn/Telco-Customer-Churn.csv")).sort_values("tenure")
    grades = (rows.Churn == "Yes") * (1 + (rows.MonthlyCharges > 80))
    scores = rows.MonthlyCharges.rank(method="first").to_numpy()
    return Sample("ranking", grades.to_numpy(), rows.tenure.to_numpy()), scores


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from([-1, 0, 0, 0.5, 1, 3]), st.sampled_from([-0.0, 0.0, 1, 2])),
            min_size=1,
            max_size=6,
        ),
        max_size=4,
    )
)
def test_tied_items_count_as_the_mean_over_every_order(queries):
    rows = [(n, *item) for n, items in enumerate([[(1, 0.0)], *queries]) for item in items]
    query, grades, scores = map(np.array, zip(*rows, strict=True))
    for metric in METRICS:
        expected = literal(metric, grades, scores, queries=query)
        assert point(Sample("ranking", grades, query), scores, metric) == pytest.approx(expected)


def test_ndcg_with_ties_is_scikit_learn_s():
    draw = np.random.default_rng(1)
    grades, scores = draw.integers(0, 3, (50, 40)), draw.integers(0, 6, (50, 40))
    grades[:5] = 0
    sample = Sample("ranking", grades.ravel(), np.repeat(np.arange(50), 40))
    for k in (1, 10, 100):
        expected = ndcg_score(grades, scores, k=k)
        assert point(sample, scores.ravel(), f"ndcg@{k}") == pytest.approx(expected, rel=1e-12)


@pytest.mark.skipif(not find_spec("ranx"), reason="ranx is not installed: run make install")
def test_values_equal_those_of_ranx(tmp_path):
    cases = [*(lists(40, seed) for seed in range(5)), churn_by_tenure()]

    def nested(sample, values):
        by_query = pd.Series(values).groupby(sample.entities.astype(str))
        return {query: items.to_dict() for query, items in by_query}

    asked = [(nested(it, it.truth.astype(int)), nested(it, scores)) for it, scores in cases]
    # Compiling ranx takes a minute, and importing it makes folders in the home folder.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", RANX], input=json.dumps([asked, METRICS]).encode(), env=environment
    )
    for (sample, scores), expected in zip(cases, json.loads(printed), strict=True):
        found = {metric: point(sample, scores, metric) for metric in METRICS}
        assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_each_resample_draws_whole_queries(weighted):
    sample, scores = lists(40, longest=5)
    weights = np.random.default_rng(0).lognormal(size=40) if weighted else np.ones(40)
    sample = replace(sample, weights=weights[sample.entities])
    method = IntervalMethod(resamples=3, interval="percentile", min_units=2)
    analysis = analyse(sample, {"a": scores.round()}, METRICS, method=method)
    for metric in METRICS:
        whole, *drawn = (
            literal(metric, sample.truth, scores.round(), weights=w, queries=sample.entities)
            for times in (1, *weights_of(Units.one_per_row(40), 3))
            for w in [(weights * times)[sample.entities]]
        )
        estimate = analysis.estimate(metric, "a")
        assert estimate.value == pytest.approx(whole, rel=1e-12)
        if np.ptp(drawn) > 1e-9:
            assert estimate.distribution.ordered == pytest.approx(sorted(drawn), rel=1e-11)


def test_where_no_item_is_relevant_nothing_is_judged():
    sample, scores = lists(40)
    analysis = analyse(
        replace(sample, truth=0 * sample.truth), {"a": scores, "b": -scores}, ["mrr"]
    )
    assert analysis.compare("mrr", "a", "b").reason == "single_class"
