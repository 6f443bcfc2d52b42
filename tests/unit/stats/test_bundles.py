from dataclasses import replace

import numpy as np
import pytest

from tests.unit.stats.literal import SETTINGS, literal, metrics_of, problem, weights_of
from troth_stats import bundles
from troth_stats.analysis import analyse
from troth_stats.bundles import Bundles
from troth_stats.terms import IntervalMethod, Sample
from troth_stats.units import Units, units_of


def test_bundles_are_of_one_size_and_within_a_stratum():
    found = Bundles.of(Units(np.arange(70_101, dtype=np.uint32), 70_101, (0, 100, 70_101)))
    assert found.strata == (0, 100, 14_101)
    assert sorted(found.of_unit[:100]) == list(range(100))
    assert np.bincount(found.of_unit[100:] - 100).tolist() == [5] * 14_000 + [1]
    assert Bundles.of(Units.one_per_row(65_536)).of_unit is None


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_resample_gives_what_the_bundles_repeated_rows_would(task, weighted, monkeypatch):
    monkeypatch.setattr(bundles, "MOST_BUNDLES", 25)
    monkeypatch.setattr(bundles, "MOST_UNITS_ALONE", 100)
    sample, scorers = problem(task, tied=True, entities=149)
    weights = np.random.default_rng(0).lognormal(size=149) if weighted else None
    metrics = [name for name in metrics_of(task) if name not in ("mase", "missed")]
    method = IntervalMethod(resamples=2, interval="percentile")
    analysis = analyse(replace(sample, weights=weights), scorers, metrics, SETTINGS, method)
    found = Bundles.of(units_of(sample, sample.truth, method))
    draws = weights_of(Units.one_per_row(found.count), 2)
    picks = [np.repeat(np.arange(149), row[found.of_row]) for row in draws]
    for metric in metrics:
        drawn = [
            literal(
                metric,
                sample.truth[at],
                scorers["c"][at],
                weights=weights[at] if weighted else None,
            )
            for at in picks
        ]
        if np.ptp(drawn) > 1e-9:
            ordered = analysis.estimate(metric, "c").distribution.ordered
            assert ordered == pytest.approx(sorted(drawn), rel=1e-10), metric


@pytest.mark.parametrize("layout", ["sorted", "periodic", "rare"])
def test_the_standard_error_is_that_of_the_units_however_they_are_ordered(layout):
    rows = np.arange(2**17)
    values = {"sorted": rows / 7, "periodic": rows % 64 / 7, "rare": (rows < 40) * 2.5}[layout]
    analysis = analyse(
        Sample("measure", values), {"a": values}, ["mean"], method=IntervalMethod(resamples=8000)
    )
    expected = values.std() / len(rows) ** 0.5
    assert analysis.estimate("mean", "a").standard_error == pytest.approx(expected, rel=0.03)
