from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from tests.unit.stats.literal import SETTINGS, TASKS, metrics_of, problem
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse
from troth_stats.intervals.classical import Discordance
from troth_stats.ratios import resample_durations
from troth_stats.terms import IntervalMethod, Sample


def comparisons(task, interval="guarded", pair="bc"):
    sample, scorers = problem(task, clustered=True, entities=60)
    analysis = analyse(
        sample, scorers, metrics_of(task), SETTINGS, IntervalMethod(interval=interval)
    )
    return [analysis.compare(metric, *pair) for metric in metrics_of(task)]


def test_the_percentile_interval_agrees_with_scipy():
    sample, scorers = problem("regression", entities=200)
    method = IntervalMethod(resamples=20_000, interval="percentile")
    found = analyse(sample, scorers, ["mae"], method=method).compare("mae", "a", "b")
    gains = np.abs(scorers["b"] - sample.truth) - np.abs(scorers["a"] - sample.truth)
    scipy = stats.bootstrap((gains,), np.mean, n_resamples=20_000, method="percentile", rng=0)
    assert found.standard_error == pytest.approx(scipy.standard_error, rel=0.02)
    assert found.interval() == pytest.approx(scipy.confidence_interval, abs=0.004)


@pytest.mark.parametrize("task", TASKS)
def test_guards_only_widen_and_higher_levels_widen_further(task):
    for guarded, plain in zip(comparisons(task), comparisons(task, "percentile"), strict=True):
        nested = [plain.interval(), *(guarded.interval(alpha) for alpha in (0.05, 0.01, 1e-9))]
        lowers, uppers = np.transpose(nested)
        assert (np.diff(lowers) <= 0).all()
        assert (np.diff(uppers) >= 0).all()
        assert lowers[1] < guarded.improvement < uppers[1]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("interval", ["guarded", "percentile"])
def test_swapping_the_scorers_negates_and_reverses_the_interval_exactly(task, interval):
    pairs = zip(comparisons(task, interval), comparisons(task, interval, "cb"), strict=True)
    for found, swapped in pairs:
        lower, upper = found.interval()
        assert (swapped.interval(), swapped.p_value) == ((-upper, -lower), found.p_value)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("interval", ["guarded", "percentile"])
@pytest.mark.parametrize("pair", ["ac", "cb"])
def test_the_p_value_is_the_level_at_which_the_interval_leaves_out_zero(task, interval, pair):
    for found in comparisons(task, interval, pair):
        if found.reason:
            continue
        lower, upper = found.interval(found.p_value * 0.9999)
        assert lower <= 0 <= upper
        if found.p_value < 0.99:
            lower, upper = found.interval(found.p_value * 1.0001)
            assert not lower <= 0 <= upper


def test_improvement_is_reversed_where_lower_is_better():
    sample, scorers = problem("measure")
    scorers["b"] = scorers["b"] + 1
    found = analyse(replace(sample, objective="minimize"), scorers, ["mean"]).compare(
        "mean", "a", "b"
    )
    assert found.difference == -found.improvement < 0 < found.interval()[0]


def test_all_right_has_the_exact_binomial_bound():
    analysis = analyse(Sample("measure", np.zeros(40)), {"a": np.ones(40)}, ["mean"])
    exact = stats.binomtest(40, 40).proportion_ci()
    assert analysis.estimate("mean", "a").interval() == pytest.approx(exact)


def test_a_declared_clip_leaves_room_for_a_loss_that_large():
    sample, scorers = problem("regression")
    for metric in ("mae", "rmse", "r2"):
        free, clipped = (
            analyse(sample, scorers, [metric], MetricSettings(clip=clip)).compare(metric, "a", "b")
            for clip in (None, 50)
        )
        assert clipped.improvement == free.improvement
        assert clipped.interval()[0] < 0 < free.interval()[0]


def test_repeating_each_row_adds_no_evidence():
    sample, scorers = problem("binary")
    repeated = Sample("binary", sample.truth.repeat(25), sample.entities.repeat(25))
    metrics = ["auc", "f1", "log_loss"]
    once = analyse(sample, scorers, metrics)
    often = analyse(repeated, {name: v.repeat(25) for name, v in scorers.items()}, metrics)
    for metric in metrics:
        expected = once.compare(metric, "a", "b").interval()
        assert often.compare(metric, "a", "b").interval() == pytest.approx(expected)


def test_a_single_series_counts_periods_and_needs_five_blocks():
    sample, scorers = problem("measure")
    series = replace(sample, entities=np.zeros(150))
    for length, reason in ((30, None), (31, "too_few_units")):
        analysis = analyse(series, scorers, ["mean"], method=IntervalMethod(block_length=length))
        assert (analysis.units, analysis.compare("mean", "a", "b").reason) == (150, reason)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (7, 0), (0, 7), (12, 5), (50, 0)])
def test_tangos_bound_is_where_the_restricted_score_test_rejects(wins, losses):
    n, z = 50, stats.norm.isf(0.025)
    delta = Discordance(wins, losses, n).interval(0.05)[0]

    def unlikeliness(loss):
        chances = [loss + delta, loss, 1 - 2 * loss - delta]
        return -stats.multinomial.logpmf([wins, losses, n - wins - losses], n, chances)

    bounds = max(0, -delta), (1 - delta) / 2
    loss = optimize.minimize_scalar(unlikeliness, bounds=bounds, options={"xatol": 1e-10}).x
    score = (wins - losses - n * delta - 1) / np.sqrt(n * (2 * loss + delta * (1 - delta)))
    assert score == pytest.approx(z, rel=1e-5)


def test_step_curves_equal_their_columns_of_zeros_and_ones():
    rng = np.random.default_rng(0)
    eligible = rng.integers(0, 8, 300)
    reached = {name: rng.integers(0, eligible + 1) for name in "ab"} | {"never": 0 * eligible}
    steps = resample_durations(reached, eligible, points=9, seed=3)
    everyone = resample_durations(reached, eligible + 9, points=9, seed=3)
    for day in range(1, 8):
        columns = {name: 1.0 * (levels >= day) for name, levels in reached.items()}
        method = IntervalMethod(version=1)
        means = analyse(Sample("measure", np.zeros(300)), columns, ["mean"], method=method, seed=3)
        assert everyone.curve("a")[day - 1].ci == means.estimate("mean", "a").interval()
        assert everyone.curve("a", "b")[day - 1].ci == means.compare("mean", *"ab").interval()
    assert steps.curve("a")[2].value == np.sum(reached["a"] >= 3) / np.sum(eligible >= 3)
    assert steps.curve("a")[8].value is steps.curve("a")[8].ci is None
    exact = stats.binomtest(0, int(np.sum(eligible >= 1))).proportion_ci()
    assert steps.curve("never")[0].ci == pytest.approx(exact)


def test_curves_over_nobody_are_undefined():
    nobody = np.zeros(0, int)
    assert [r.value for r in resample_durations({"a": nobody}, nobody, points=2).curve("a")] == [
        None,
        None,
    ]
