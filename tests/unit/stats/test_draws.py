import numpy as np
import pytest
from scipy import stats

from tests.unit.stats.literal import problem, weights_of
from troth_stats.terms import IntervalMethod, Sample
from troth_stats.units import Units, units_of


@pytest.mark.parametrize("count", [1, 2, 9, 10, 65, 1000, 9000])
def test_every_resample_draws_as_many_units_as_there_are(count):
    assert (weights_of(Units.one_per_row(count), 1500).sum(axis=1) == count).all()


@pytest.mark.parametrize("count", [5, 30, 3000])
def test_a_weight_is_binomial(count):
    weights = weights_of(Units.one_per_row(count), 3_000_000 // max(count, 50))
    seen = np.bincount(np.minimum(weights, 5).ravel())
    law = stats.binom(count, 1 / count)
    expected = np.append(law.pmf(range(5)), law.sf(4)) * weights.size
    assert stats.chisquare(seen, expected).pvalue > 0.001


def test_no_unit_is_favoured_and_no_two_resamples_are_related():
    weights = weights_of(Units.one_per_row(4000), 500) - 1.0
    assert stats.kstest(weights.sum(axis=0) / 500**0.5, "norm").statistic < 0.03
    between = np.corrcoef(weights)[np.triu_indices(500, 1)] * 4000**0.5
    assert np.abs(between).max() < 5.5
    assert between.std() == pytest.approx(1, abs=0.01)
    assert abs(np.mean(weights[:, 1:] * weights[:, :-1])) < 0.003


def test_more_resamples_leave_the_first_ones_alone_and_another_seed_does_not():
    units = Units.one_per_row(100)
    assert (weights_of(units, 3000)[:70] == weights_of(units, 70)).all()
    assert (weights_of(units, 70, seed=1) != weights_of(units, 70)).mean() > 0.5


def test_stratified_resamples_keep_each_class_at_its_size():
    sample, _ = problem("multiclass")
    units = units_of(sample, sample.truth, IntervalMethod(stratify=True))
    by_class = weights_of(units, 200)[:, units.of_row] @ np.eye(3)[sample.truth]
    assert (by_class == np.bincount(sample.truth)).all()


def test_moving_blocks_are_runs_of_periods_that_cover_the_series_evenly():
    periods = np.tile(np.arange(52), 2)
    sample = Sample("measure", np.zeros(104), np.arange(104) // 52, periods=periods)
    weights = weights_of(units_of(sample, sample.truth, IntervalMethod(block_length=5)), 20_000)
    assert weights.shape[1] == 52
    assert (weights.sum(axis=1) == 52).all()
    assert weights.mean(axis=0) == pytest.approx(1, abs=0.03)
    # Ten runs of five and one of two: a run of length l holds l - lag pairs at each lag.
    for lag in range(7):
        together = sum(max(run - lag, 0) / 52 - (run / 52) ** 2 for run in [5] * 10 + [2])
        covariance = np.mean((weights - 1) * np.roll(weights - 1, lag, axis=1))
        assert covariance == pytest.approx(together, abs=0.01)
