"""What the guarded interval allows for a figure without limits, from the tails that are seen.

Published intervals pass `rmse` falsely 4% to 8% of the time under t5 errors, so the constants
come from simulation. The slope s is 3.5 d / sqrt(n), where d is the furthest that one of n units
moves the figure towards that side. On the long side it gains 14 g^2 a standard errors, where g is
the figure's skewness and a is the same ratio for the power 1.5: the signed sum over the absolute
sum.

For squared errors the gain is at least o + w sqrt(z) k^0.75:

- w is 0.5, or 7 for `r2` over several runs.
- o rises from 0 to 0.1 as d goes from 0.2 to 0.26 standard errors.
- k is the sum of the units' fourth powers over the squared sum of their squares.
- z is how far a difference lies towards that side of 0, in one unit's standard deviations, and at
  most 0.5.
"""

import math

import numpy as np

from troth_metrics.replicates import Squares
from troth_stats.intervals.guarded import Sides
from troth_stats.terms import Array

# Chosen by simulation, on other seeds than those of tests/calibration.
_SKEW_WEIGHT = 14.0
_EXTREME_WEIGHT = 3.5
_FEW_UNITS = 20
_OUTLIER_SIZES, _OUTLIER_SLOPES = (0.2, 0.26), (0.0, 0.1)
_GAP_WEIGHTS = {"rooted": 0.5, "bare": 7.0}


def seen_tails(
    deviations: Array, units: float, *, squares: Squares | None, difference: float
) -> tuple[Sides, Sides]:
    """Headroom and slopes, from how far each unit moves the figure.

    `difference` is the figure itself if it compares two scorers, and otherwise 0.

    A sample nearly always understates its population's skew, and most when it has missed the
    worst units. So the slope on the long side grows faster than the skew that is seen.
    """
    furthest = max(-float(deviations.min()), 0.0), max(float(deviations.max()), 0.0)
    largest = max(furthest)
    if largest == 0:
        return (0.0, 0.0), (0.0, 0.0)
    scaled = deviations / largest
    sizes, powers = np.abs(scaled), scaled * scaled
    first, second = float(sizes.sum()), float(powers.sum())
    error = largest * math.sqrt(second)
    skew = float(np.multiply(powers, scaled, out=powers).sum()) / math.pow(second, 1.5)
    fourth = float(np.multiply(powers, scaled, out=powers).sum()) / second**2 if squares else 0.0
    # One outlier makes a skew by itself, but hardly moves this milder measure of lopsidedness.
    np.multiply(np.sqrt(sizes, out=sizes), scaled, out=powers)
    lopsided = float(powers.sum()) / float(np.abs(powers, out=powers).sum())

    def slope(sign: int, reach: float) -> float:
        lean = _SKEW_WEIGHT * skew * skew * max(sign * lopsided, 0.0) * (sign * skew > 0)
        if squares:
            gap = sign * difference / (error * math.sqrt(units))
            lean = max(lean, _lean_of_squares(reach / error, gap, fourth, _GAP_WEIGHTS[squares]))
        return _EXTREME_WEIGHT * reach / math.sqrt(units) + lean * error

    # Where only a few units differ at all, as large a difference may be unseen on either side.
    headroom = units * largest * min(1.0, _FEW_UNITS * second / first**2)
    return (headroom, headroom), (slope(-1, furthest[0]), slope(1, furthest[1]))


def _lean_of_squares(reach: float, gap: float, fourth: float, gap_weight: float) -> float:
    """Squared errors may have no third moment, and a sample that missed the worst shows no skew.

    Two signs remain: one unit that stands out, and that the worse scorer has the longer tail.
    """
    outlier = float(np.interp(reach, _OUTLIER_SIZES, _OUTLIER_SLOPES))
    return outlier + gap_weight * math.sqrt(min(max(gap, 0.0), 0.5)) * math.pow(fourth, 0.75)
