"""A few of the hardest cells, on fewer trials. `make calibrate` runs them all."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.calibration.scenarios import SCENARIOS
from tests.calibration.simulate import MOST_FALSE_PASSES, simulate
from troth_stats.analysis import analyse
from troth_stats.terms import Sample

TRIALS = 600


def cells(name, metric, looks=1):
    [scenario] = [s for s in SCENARIOS if (s.name, s.looks) == (name, looks)]
    method = replace(scenario.method, resamples=500)
    return simulate(replace(scenario, metrics=(metric,), method=method), TRIALS)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("100 entities, 30% positive, blind to 5.0% of them", "auc"),
        ("500 entities, 30% positive, top 10 nearly all positive", "precision@list"),
        ("40 entities, 50% positive, unequal sizes", "average_precision"),
        ("20 entities, t5 errors", "r2"),
        ("100 entities, lognormal(1) errors", "rmse"),
        ("200 periods in blocks of 20, autocorrelation 0.8", "mean"),
    ],
)
def test_the_guards_hold_where_the_plain_bootstrap_does_not(name, metric):
    found = cells(name, metric)
    assert max(cell.false_passes for cell in found) <= MOST_FALSE_PASSES
    assert max(cell.plain_false_passes for cell in found) > MOST_FALSE_PASSES


def test_five_looks_share_one_error_rate():
    [cell] = cells("200 entities, 30% positive", "auc", looks=5)
    assert cell.false_passes <= MOST_FALSE_PASSES < 0.5 < cell.power


def test_the_guards_cost_little_power_on_ordinary_data():
    for cell in cells("500 entities, slips on 10.0% and 20.0%", "mean"):
        assert cell.power > cell.plain_power - 0.05 > 0.6


def test_few_discordant_pairs_hold_the_bound_exactly():
    """No simulation: every likely table of wins and losses is weighed by its probability."""
    n, most = 100, 22
    wins, losses = np.mgrid[:most, :most]
    places = np.arange(n)
    scorers = {f"w{k}": places < k for k in range(most)}
    scorers |= {f"l{k}": places >= n - k for k in range(most)}
    analysis = analyse(Sample("measure", np.zeros(n)), scorers, ["mean"])
    lower = np.vectorize(lambda w, k: analysis.compare("mean", f"w{w}", f"l{k}").interval()[0])
    bounds = lower(wins, losses)
    for win, loss in np.mgrid[0:0.09:0.002, 0:0.09:0.002].reshape(2, -1).T[::3]:
        chances = stats.binom.pmf(wins, n, win) * stats.binom.pmf(
            losses, n - wins, loss / (1 - win)
        )
        assert chances[bounds > win - loss].sum() + 1 - chances.sum() < 0.028
