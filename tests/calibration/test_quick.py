"""A few of the hardest cells, on fewer trials. `make calibrate` runs them all."""

from dataclasses import replace

import pytest

from tests.calibration.power_targets import METHODS, fixes_a_tenth, r2_beside_rmse
from tests.calibration.scenarios import SCENARIOS
from tests.calibration.simulate import MOST_FALSE_PASSES, simulate

TRIALS = 400


def cells(name, metric, section=""):
    scenario = next(s for s in SCENARIOS if s.name == name and section in s.section)
    method = replace(scenario.method, resamples=500)
    return simulate(replace(scenario, metrics=(metric,), method=method), TRIALS, TRIALS)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("100 entities, 30% positive, blind to 5.0% of them", "auc"),
        ("500 entities, 30% positive, top 10 nearly all positive", "precision@list"),
        ("40 entities, 50% positive, unequal sizes", "average_precision"),
        ("500 entities, 30% positive, wrongly sure on 0.3% and rightly on 5%", "log_loss"),
        ("50 entities, marks from 1 to 5, 4.0% collapse", "mean"),
        ("20 entities, t5 errors", "r2"),
        ("100 entities, lognormal(1) errors", "rmse"),
        ("200 periods in blocks of 20, autocorrelation 0.8", "mean"),
    ],
)
def test_the_guards_hold_where_the_plain_bootstrap_does_not(name, metric):
    margins = cells(name, metric)[:3]
    assert max(cell.false_passes["troth"] for cell in margins) <= MOST_FALSE_PASSES
    assert max(cell.false_passes["percentile"] for cell in margins) > MOST_FALSE_PASSES


def test_five_looks_share_one_error_rate():
    [cell] = cells("200 entities, 30% positive", "auc", "Five looks")
    assert cell.false_passes["troth"] <= MOST_FALSE_PASSES < 0.5 < cell.power["troth"]


def test_the_guards_cost_little_power_on_ordinary_data():
    for cell in cells("1,000 entities, no timeouts", "mean")[:3]:
        assert cell.power["troth"] > cell.power["t"] - 0.05 > 0.6


def test_honest_work_passes_more_often_than_by_method_1():
    now, before = METHODS
    assert fixes_a_tenth(now) > 0.7 > 0.3 > fixes_a_tenth(before)
    assert r2_beside_rmse(now, 40) == 1 > r2_beside_rmse(before, 40)
