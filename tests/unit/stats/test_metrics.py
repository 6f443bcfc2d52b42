from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.stats.literal import (
    SETTINGS,
    TASKS,
    literal,
    metrics_of,
    problem,
    weights_of,
)
from troth_metrics.catalog import METRICS
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse, point
from troth_stats.terms import IntervalMethod, Runs, Sample
from troth_stats.units import units_of

DECISIONS = [name for name, metric in METRICS.items() if metric.is_decision]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("shape", "ties", "terms"),
    [
        ({}, "shared", {}),
        ({"tied": True, "clustered": True}, "shared", {}),
        ({"tied": True, "clustered": True}, "entity_key", {"stratify": True}),
        ({"entities": 300}, "shared", {"block_length": 7}),
    ],
)
def test_each_resample_gives_what_the_repeated_rows_would(task, shape, ties, terms):
    sample, scorers = problem(task, **shape)
    method = IntervalMethod(resamples=5, interval="percentile", **terms)
    parameters = replace(SETTINGS, ties=ties)
    analysis = analyse(sample, scorers, metrics_of(task), parameters, method, seed=9)
    units = units_of(sample, sample.truth, method)
    everyone = np.arange(units.rows)
    picks = [np.repeat(everyone, row[units.of_row]) for row in weights_of(units, 5, seed=9)]
    for metric in metrics_of(task):
        whole, *drawn = (
            literal(metric, sample.truth[rows], scorers["c"][rows], parameters)
            for rows in (everyone, *picks)
        )
        estimate = analysis.estimate(metric, "c")
        assert estimate.value == pytest.approx(whole, rel=1e-12), metric
        if np.ptp(drawn) > 0:
            assert estimate.distribution.ordered == pytest.approx(sorted(drawn), rel=1e-11), metric


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(st.booleans(), st.sampled_from([-1, -0.0, 0.0, 1, 2, 3])), max_size=40),
    size=st.integers(1, 50),
    ties=st.sampled_from(["shared", "entity_key"]),
)
def test_a_decision_metric_is_its_exact_fraction_rounded_once(rows, size, ties):
    truth, scores = map(np.array, zip((True, 1.0), *rows, strict=True))
    parameters = MetricSettings(list_size=size, alert_budget=1, ties=ties)
    analysis = analyse(
        Sample("binary", truth), {"a": scores}, DECISIONS, parameters, IntervalMethod()
    )
    for metric in DECISIONS:
        expected = literal(metric, truth, scores, parameters)
        assert analysis.estimate(metric, "a").value == expected


@pytest.mark.parametrize("task", TASKS)
def test_runs_are_averaged(task):
    sample, scorers = problem(task)
    runs = {"pooled": Runs((scorers["a"], scorers["b"])), "twice": Runs((scorers["c"],) * 2)}
    analysis = analyse(sample, scorers | runs, metrics_of(task), SETTINGS)
    for metric in metrics_of(task):
        each = [analysis.estimate(metric, name).value for name in "ab"]
        assert analysis.estimate(metric, "pooled").value == pytest.approx(np.mean(each))
        once, twice = (analysis.compare(metric, "pooled", name) for name in ("c", "twice"))
        assert twice.interval() == once.interval()


def test_clip_bounds_each_loss():
    clipped = MetricSettings(clip=2)
    regression = Sample("regression", np.array([0.0, 2.0]))
    assert point(regression, np.array([1.0, -98.0]), "mae", clipped) == 1.5
    assert point(regression, np.array([1.0, -98.0]), "r2", clipped) == 1 - 5 / 2
    assert point(Sample("measure", np.zeros(3)), np.array([-9, 1, 4]), "mean", clipped) == 1 / 3
    assert point(Sample("binary", np.array([1, 0])), np.array([0, 1]), "log_loss", clipped) == 2


def test_a_confident_mistake_costs_what_it_does_in_scikit_learn():
    truth, scores = np.array([1, 0, 1]), np.array([0.0, 0.0, 1.0])
    expected = literal("log_loss", truth, scores)
    assert point(Sample("binary", truth), scores, "log_loss") == pytest.approx(expected)


def test_probabilities_that_add_up_to_more_than_one_earn_nothing():
    sample, scorers = problem("multiclass")
    honest = 0.9 * scorers["c"] + 0.1 / 3
    assert point(sample, 1.01 * honest, "log_loss") == pytest.approx(
        point(sample, honest, "log_loss")
    )
    assert point(sample, np.ones_like(honest), "log_loss") is None


def test_macro_f1_averages_over_the_classes_that_occur():
    truth, answers = np.array([0, 0, 1, 1, 40]), np.array([0, 2, 1, 1, 40])
    expected = literal("macro_f1", truth, np.eye(50)[answers])
    sample = Sample("multiclass", truth, classes=50)
    assert point(sample, answers, "macro_f1") == pytest.approx(expected) == 8 / 9
    assert point(sample, answers, "macro_f1", method_version=1) == pytest.approx(2 / 3)


def test_r2_survives_a_large_offset():
    sample, scorers = problem("regression")
    shifted = point(replace(sample, truth=sample.truth + 1e9), scorers["a"] + 1e9, "r2")
    assert shifted == pytest.approx(point(sample, scorers["a"], "r2"), rel=1e-6)
