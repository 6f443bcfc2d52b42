from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.stats.literal import SETTINGS, TASKS, literal, metrics_of, problem, weights_of
from tests.unit.stats.test_repeatability import figures
from troth_contracts.errors import InvalidArgument
from troth_stats.analysis import analyse
from troth_stats.crossing import Descent, ascending
from troth_stats.resampling import Resampling
from troth_stats.terms import IntervalMethod, Sample
from troth_stats.units import Units, units_of


def weighted(task, **shape):
    sample, scorers = problem(task, **shape)
    weights = np.random.default_rng(5).lognormal(size=len(sample.truth))
    return replace(sample, weights=weights), scorers


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("shape", "ties", "terms"),
    [
        ({}, "shared", {}),
        ({"tied": True}, "shared", {"block_length": 3}),
        ({"tied": True, "clustered": True}, "entity_key", {"stratify": True}),
    ],
)
def test_each_resample_gives_what_the_twin_does_with_the_same_weights(task, shape, ties, terms):
    sample, scorers = weighted(task, **shape)
    method = IntervalMethod(resamples=3, interval="percentile", min_units=2, **terms)
    parameters = replace(SETTINGS, ties=ties)
    analysis = analyse(sample, scorers, metrics_of(task), parameters, method, seed=9)
    units = units_of(sample, sample.truth, method)
    everyone = np.arange(units.rows)
    picks = [np.repeat(everyone, row[units.of_row]) for row in weights_of(units, 3, seed=9)]
    for metric in metrics_of(task):
        whole, *drawn = (
            literal(metric, sample.truth[at], scorers["c"][at], parameters, sample.weights[at])
            for at in (everyone, *picks)
        )
        estimate = analysis.estimate(metric, "c")
        assert estimate.value == pytest.approx(whole, rel=1e-11), metric
        # A count is out of the sample's rows, and a resample of entities has more or fewer.
        if np.ptp(drawn) > 1e-9 and not (metric == "missed" and shape.get("clustered")):
            assert estimate.distribution.ordered == pytest.approx(sorted(drawn), rel=1e-10), metric


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(st.booleans(), st.sampled_from([0.0, 0.2, 0.5, 1.0]), st.floats(1e-6, 1e6)),
        max_size=30,
    )
)
def test_values_equal_the_twins_whatever_the_weights(rows):
    columns = zip((True, 0.5, 1.0), (False, 0.2, 2.0), *rows, strict=True)
    truth, scores, weights = map(np.array, columns)
    metrics = ["auc", "average_precision", "f1", "lift@10pct", "alert_precision@budget"]
    sample = Sample("binary", truth, weights=weights)
    analysis = analyse(sample, {"a": scores}, metrics, SETTINGS, IntervalMethod(resamples=0))
    for metric in metrics:
        expected = literal(metric, truth, scores, weights=weights)
        assert analysis.estimate(metric, "a").value == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("task", TASKS)
def test_only_the_ratios_of_weights_matter(task):
    sample, scorers = problem(task, clustered=True, tied=True)
    whole = np.random.default_rng(1).integers(1, 6, len(sample.truth)).astype(float)

    def judged(weights):
        return figures(replace(sample, weights=weights), scorers, metrics_of(task), resamples=100)

    assert judged(np.full(len(whole), 0.3)) == judged(None) != judged(whole)
    assert judged(whole) == judged(whole * 1000) == judged(whole * 2.0**1020)
    for rounded, exact in zip(judged(whole * 0.1).values(), judged(whole).values(), strict=True):
        assert np.hstack(rounded) == pytest.approx(np.hstack(exact), rel=1e-8)


@pytest.mark.parametrize("task", TASKS)
def test_a_row_of_weight_zero_is_as_good_as_absent(task):
    sample, scorers = weighted(task, clustered=True)
    kept = np.arange(len(sample.truth)) % 3 > 0
    fewer = replace(
        sample,
        truth=sample.truth[kept],
        entities=sample.entities[kept],
        weights=sample.weights[kept],
    )
    expected = figures(fewer, {k: v[kept] for k, v in scorers.items()}, metrics_of(task))
    zeroed = replace(sample, weights=sample.weights * kept)
    assert figures(zeroed, scorers, metrics_of(task)) == expected


@pytest.mark.parametrize("task", TASKS)
def test_threads_and_other_metrics_change_no_bit(task, monkeypatch):
    sample, scorers = weighted(task, entities=2000, clustered=True, tied=task == "multiclass")
    monkeypatch.setenv("TROTH_THREADS", "2")
    together = figures(sample, scorers, metrics_of(task))
    monkeypatch.setenv("TROTH_THREADS", "1")
    del scorers["c"]
    for metric in metrics_of(task):
        assert figures(sample, scorers, [metric]) == {metric: together[metric]}


@pytest.mark.parametrize(
    ("weights", "reason"),
    [
        ([1, -1, 1], "bad_weight"),
        ([1, np.nan, 1], "bad_weight"),
        ([1, np.inf, 1], "bad_weight"),
        ([0, 0, 0], "weights_all_zero"),
        ([1, 1], "length_mismatch"),
    ],
)
def test_weights_that_mean_nothing_are_refused(weights, reason):
    sample = Sample("measure", np.zeros(3), weights=np.array(weights))
    with pytest.raises(InvalidArgument) as refused:
        analyse(sample, {"a": np.ones(3)}, ["mean"])
    assert refused.value.reason == reason


@pytest.mark.parametrize(
    ("task", "metric", "kind"),
    [
        ("binary", "auc", "delong"),
        ("binary", "accuracy", "mcnemar"),
        ("measure", "mean", "paired_t"),
    ],
)
def test_classical_methods_refuse_weights(task, metric, kind):
    sample, scorers = weighted(task)
    with pytest.raises(InvalidArgument) as refused:
        analyse(sample, scorers, [metric], method=IntervalMethod(kind=kind))
    assert refused.value.reason == "method_takes_no_weights"


def test_sizes_are_kishs_and_know_the_heaviest_units():
    sample = Sample("measure", np.zeros(500), weights=np.repeat([20.0, 1.0], [25, 475]))
    size = units_of(sample, sample.truth, IntervalMethod()).everyone
    assert size.count == 500
    assert size.effective == pytest.approx(975**2 / (25 * 400 + 475))
    assert size.heaviest == pytest.approx(20 / (975 / 500))


def test_a_few_heavy_rows_are_too_few_units():
    sample, scorers = problem("binary")
    weights = np.where(np.arange(150) < 5, 1000.0, 1.0)
    found = analyse(replace(sample, weights=weights), scorers, ["auc"]).compare("auc", "a", "b")
    assert (found.reason, found.interval()) == ("too_few_units", None)
    assert "worth only 5" in found.detail


def test_ties_are_sorted_as_a_stable_sort_would():
    scores = np.random.default_rng(0).integers(-20, 20, 5000) / 3
    assert (ascending(scores) == np.argsort(scores, kind="stable")).all()


@pytest.mark.parametrize("share", [0.0, 0.29, 0.5, 1.0])
@pytest.mark.parametrize("has_weights", [False, True])
def test_a_crossing_is_where_the_running_total_first_passes_its_share(share, has_weights):
    rng = np.random.default_rng(2)
    positive, scores = np.arange(200) % 2 == 0, rng.normal(size=200).round(2)
    weights = rng.lognormal(size=200) if has_weights else np.ones(200)
    units = replace(Units.one_per_row(200), weights=weights if has_weights else None)
    resampling = Resampling(units, 3, seed=0)
    requested = Descent(resampling, positive, scores).crossing(share, ~positive)
    resampling.run()
    for lane, drawn in enumerate(weights * np.vstack([np.ones(200), weights_of(units, 3)])):
        allowed = share * drawn[~positive].sum() + 1e-9
        past = [s for s in scores if drawn[~positive & (scores >= s)].sum() > allowed]
        value = max(past, default=-np.inf)
        cells = [
            drawn[rows & own].sum()
            for rows in (scores > value, scores == value, True)
            for own in (positive, ~positive)
        ]
        found = [column[lane] for column in requested()]
        assert found == pytest.approx([max(value, scores.min()), *cells])
