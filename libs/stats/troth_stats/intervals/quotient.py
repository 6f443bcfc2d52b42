"""The interval of a quotient, from those of its numerator and its denominator.

This is Donner and Zou's method of variance estimates recovery for a ratio (MOVER-R). Each side of
each interval says how large the error is on that side, so skew and guards carry over.
"""

import math
from dataclasses import dataclass

from troth_stats.intervals.distribution import SamplingDistribution
from troth_stats.terms import Interval

_WIDEST_LOG = 100.0


@dataclass(frozen=True)
class Quotient:
    """A figure over a positive one. It leaves out 0 exactly where its numerator does."""

    values: tuple[float, float]
    """The numerator, and the logarithm of the denominator."""
    parts: tuple[SamplingDistribution, SamplingDistribution]
    correlation: float
    standard_error: float

    def interval(self, alpha: float) -> Interval:
        top, log = self.values
        lower, upper = self.parts[0].interval(alpha)
        logs = self.parts[1].interval(alpha)
        least, most = (math.exp(min(max(end - log, -_WIDEST_LOG), _WIDEST_LOG)) for end in logs)
        scale = math.exp(-log)
        return (
            _least_ratio(scale * top, scale * lower, least, most, self.correlation),
            -_least_ratio(-scale * top, -scale * upper, least, most, -self.correlation),
        )

    def p_value(self) -> float:
        return self.parts[0].p_value()


def _least_ratio(top: float, lower: float, least: float, most: float, correlation: float) -> float:
    """Where the denominator is 1, and lies between `least` and `most`. It is a quadratic's root."""
    end = most if lower > 0 else least
    a, c = end * (2 - end), lower * (2 * top - lower)
    b = top - correlation * (top - lower) * abs(end - 1)
    root = math.sqrt(max(b * b - a * c, 0.0))
    return c / (b + root) if b > 0 or lower > 0 else (b - root) / a
