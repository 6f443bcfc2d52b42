"""Group-sequential boundaries, by Lan and DeMets's O'Brien-Fleming spending function.

Every alpha here is two-sided, as a protocol's is: half of it is the chance of a false pass.

By the share t of a study's rows, false passes total 2 - 2 Phi(z / sqrt(t)), where z is the
normal quantile of 1 - alpha / 4. No boundary is above 8. The resamples do not reach an early look's
tails, so there a bound is the further of the most extreme resample and the interval's own formula.
"""

import math
from statistics import NormalDist

LARGEST_BOUNDARY = 8.0
"""Its tail is 6e-16, so a level any closer to 1 would round to 1."""

_NORMAL = NormalDist()


def alpha_spent(alpha: float, fraction: float) -> float:
    """How much of alpha all the looks at up to this fraction of the rows may use together."""
    if fraction >= 1:
        return alpha
    return 2 * nominal_alpha(-_NORMAL.inv_cdf(alpha / 4) / math.sqrt(fraction))


def nominal_alpha(boundary: float) -> float:
    """The alpha of the interval that reaches this many standard errors to each side."""
    return math.erfc(boundary / math.sqrt(2))
