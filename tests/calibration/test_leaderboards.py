"""Two worlds of the leaderboards' calibration, on fewer trials."""

from tests.calibration.leaderboards import LEAST_COVERAGE, World, rates


def test_equal_models_are_seldom_put_in_an_order_and_spread_ones_often():
    assert rates(World("Pass or fail", 10, spread=False), 150)[0] >= LEAST_COVERAGE
    assert rates(World("Pass or fail", 10, spread=True), 10)[2] > 0.3
