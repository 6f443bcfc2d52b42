"""Student's t and the binomial tail, from the standard library alone.

The gate and the verdict service need them, and loading SciPy would double their start-up.
"""

import math
from functools import lru_cache
from statistics import NormalDist


def t_tail(t: float, df: float) -> float:
    """P(T > t). `df` may be a fraction, or infinite for the normal distribution."""
    if df > 1e7:
        return math.erfc(t / math.sqrt(2)) / 2
    ratio = t * t / df
    if math.isinf(ratio):
        return float(t < 0)
    tail = _incomplete_beta(df / 2, 0.5, 1 / (1 + ratio), ratio / (1 + ratio)) / 2
    return tail if t >= 0 else 1 - tail


@lru_cache(maxsize=1024)
def t_critical(alpha: float, df: float) -> float:
    """The t that |T| exceeds with probability `alpha`."""
    t = -NormalDist().inv_cdf(alpha / 2)
    if df > 1e7:
        return t
    log_peak = -_log_beta(df / 2, 0.5) - math.log(df) / 2
    # Newton's method on log tail against log t, which is concave and nearly straight.
    for _ in range(100):
        tail = t_tail(t, df)
        density = math.exp(log_peak - (df + 1) / 2 * math.log1p(t * t / df))
        change = math.log(2 * tail / alpha) * tail / (density * t)
        t *= math.exp(change)
        if abs(change) < 1e-8:
            break
    return t


def fair_coin_tail(heads: int, tosses: int) -> float:
    """P(at most `heads` in `tosses`)."""
    return binomial_tail(heads, tosses, 0.5)


def binomial_tail(ones: int, trials: int, chance: float) -> float:
    """P(at most `ones` in `trials`), where each has this `chance`."""
    return 1.0 if ones >= trials else _incomplete_beta(trials - ones, ones + 1, 1 - chance, chance)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """I_x(a, b), given `rest` = 1 - x, by its continued fraction (DLMF 8.17.22)."""
    if x <= 0 or rest <= 0:
        return float(x > 0)
    mirrored = x > (a + 1) / (a + b + 2)
    if mirrored:
        a, b, x, rest = b, a, rest, x
    fraction, above, below = 1.0, 1.0, 0.0
    for index in range(1, 100_000):
        m = index // 2
        top = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
        term = top * x / ((a + index - 1) * (a + index))
        above, below = 1 + term / above, 1 / (1 + term * below)
        fraction *= above * below
        if index % 2 and abs(above * below - 1) < 1e-15:
            break
    value = math.exp(a * math.log(x) + b * math.log(rest) - _log_beta(a, b)) / (a * fraction)
    return 1 - value if mirrored else value
