"""Spending boundaries against rpact's, and against simulated walks."""

import numpy as np
import pytest
from scipy.special import ndtri

from troth_stats.boundaries import boundaries, stopping_chances
from troth_stats.information import uneven_correlations
from troth_stats.spending import LARGEST_BOUNDARY, alpha_spent

# rpact: getDesignGroupSequential(kMax, alpha = alpha / 2, typeOfDesign = "asOF")$criticalValues
RPACT = [
    (0.05, [1.95996]),
    (0.05, [3.71030, 2.51143, 1.99305]),
    (0.05, [4.8769, 3.3570, 2.6803, 2.2898, 2.0310]),
    (
        0.05,
        [6.99135, 4.87689, 3.92968, 3.36708, 2.98933, 2.71481, 2.50408, 2.33583, 2.1975, 2.08118],
    ),
    (0.01, [7.33444, 5.12234, 4.13191, 3.54219, 3.14536, 2.85671, 2.63505]),
    (0.0025, [6.34863, 4.41634, 3.55030, 3.03911]),
    (0.2, [4.19743, 2.86510, 2.27938, 1.94578, 1.72546, 1.56631, 1.44444]),
]


@pytest.mark.parametrize(("alpha", "published"), RPACT)
def test_boundaries_equal_rpacts(alpha, published):
    assert boundaries(alpha, len(published)) == pytest.approx(published, abs=5e-5)


def test_uneven_information_gives_rpacts_boundaries_for_the_same_spending():
    """typeOfDesign = "asUser", with informationRates = c(0.1, 0.2, 1)."""
    found = boundaries(0.05, 3, (1.0, 0.5**0.5, 0.2**0.5))
    assert found == pytest.approx([3.71030, 2.51143, 2.05139], abs=5e-5)


@pytest.mark.parametrize(("alpha", "looks"), [(0.05, 40), (1e-9, 10), (0.5, 2)])
def test_no_look_spends_more_than_its_share(alpha, looks):
    limits = boundaries(alpha, looks)
    spent = 2 * np.cumsum(stopping_chances(limits))
    assert spent[-1] == pytest.approx(alpha, rel=1e-5)
    for look, limit in enumerate(limits, 1):
        allowed = alpha_spent(alpha, look / looks)
        assert limit == LARGEST_BOUNDARY or limit >= -ndtri(allowed / 2)
        assert spent[look - 1] <= allowed * (1 + 1e-6) + 2e-15 * look


def test_stopping_chances_are_those_of_simulated_walks():
    limits, steps = boundaries(0.05, 5), np.arange(1, 6)
    noise = np.random.default_rng(0).normal(size=(100_000, 5)).cumsum(axis=1) / np.sqrt(steps)
    crossed = np.maximum.accumulate(noise + 2.8 * np.sqrt(steps / 5) > limits, axis=1)
    assert np.cumsum(stopping_chances(limits - 2.8 * np.sqrt(steps / 5))) == pytest.approx(
        crossed.mean(0), abs=0.005
    )


@pytest.mark.parametrize("rows", [60, 2000])
def test_rows_that_are_uneven_by_chance_move_no_boundary(rows):
    random, entered = np.random.default_rng(0), np.arange(rows) * 10 // rows + 1
    for _ in range(30):
        rare = random.random(rows) < 0.1
        assert set(uneven_correlations(entered[rare], 10)) == {1.0}
        recurring = random.integers(rows // 3, size=rows)
        assert set(uneven_correlations(entered, 10, recurring)) == {1.0}
        assert set(uneven_correlations(entered, 10, recurring, units_alike=True)) == {1.0}


def test_heavier_rows_and_new_entities_that_count_alike_lower_the_correlation():
    row = np.arange(2000)
    entered, late = row // 1000 + 1, row >= 1000
    assert uneven_correlations(entered, 2, weights=1.0 + 2 * late) == [1, round(0.1**0.5, 6)]
    few_then_many = np.where(late, row, row % 250)
    assert uneven_correlations(entered, 2, few_then_many) == [1, 1]
    assert uneven_correlations(entered, 2, few_then_many, units_alike=True)[1] < 0.45
