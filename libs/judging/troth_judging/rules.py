"""The two rules that decide a criterion: where its interval lies, and the worst pinned run."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

from troth_contracts.evidence import Comparison, RunValues
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.report import Criterion, Shortfall
from troth_domain.criteria import ComparisonKey, Labels, as_written, declared, direction, rule_of
from troth_judging.sizing import Spread


class Bounds(NamedTuple):
    """Where a row's whole interval must lie. A margin is a lower bound that it may not touch."""

    low: float
    high: float

    def room(self, value: float) -> float:
        """How far inside a value is. It is negative outside."""
        return min(value - self.low, self.high - value)


def bounds_of(terms: ProtocolTerms, row: Comparison, *, lenient: bool = False) -> Bounds:
    """A relative margin is taken at the harder end of the reference's interval, or the easier."""
    one = declared(terms, row)
    if row.arm is None:
        high = math.inf if one.at_most is None else one.at_most
        low = -math.inf if one.at_least is None else one.at_least
        return Bounds(-high if one.gap else low, high)
    if one.relative_margin is None:
        return Bounds(one.margin or 0.0, math.inf)
    lower, upper = row.reference_ci or (row.reference or 0.0,) * 2
    sizes = (max(lower, -upper, 0.0), max(-lower, upper))
    margins = [one.relative_margin * size + 0.0 for size in sizes]
    return Bounds(min(margins) if lenient else max(margins), math.inf)


def clears(terms: ProtocolTerms, row: Comparison) -> bool:
    """Whether the whole interval is above the margin, or inside the bar. A row with none is not."""
    if (ci := _usable_interval(row)) is None:
        return False
    low, high = bounds_of(terms, row)
    return ci[0] > low if row.arm else low <= ci[0] and ci[1] <= high


def falls_short(terms: ProtocolTerms, row: Comparison) -> bool:
    """Whether none of the interval is above the margin, or inside the bar."""
    if (ci := _usable_interval(row)) is None:
        return False
    low, high = bounds_of(terms, row, lenient=True)
    return ci[1] <= low if row.arm else ci[1] < low or ci[0] > high


def interval_rule(terms: ProtocolTerms, row: Comparison) -> Criterion:
    """Pass when the interval `clears`. Fail when there is one, and it does not."""
    one, bounds = declared(terms, row), bounds_of(terms, row)
    fields = {**_numbers(row), "margin": bounds.low if row.arm else None}
    if row.arm is None:
        fields |= {"at_least": one.at_least, "at_most": one.at_most, "gap": one.gap}
    if (ci := _usable_interval(row)) is None:
        reason = row.reason or "degenerate_interval"
        return Criterion(**fields, result="not_evaluated", reason=reason, detail=row.detail)
    if clears(terms, row):
        return Criterion(**fields, result="pass")
    if falls_short(terms, row):
        shortfall: Shortfall = "worse" if ci[1] < 0 else "below_margin"
        return Criterion(**fields, result="fail", shortfall=shortfall if row.arm else "outside_bar")
    needed = _units_to_settle(row, bounds, terms.alpha_per_look)
    return Criterion(**fields, result="fail", shortfall="too_little_data", units_needed=needed)


def _usable_interval(row: Comparison) -> tuple[float, float] | None:
    return None if row.reason or row.ci is None or row.ci[0] >= row.ci[1] else row.ci


def runs_rule(terms: ProtocolTerms, labels: Labels, values: RunValues) -> Criterion:
    """Beat: the model's worst run is above the reference's best. Hold: not below its worst."""
    pooled = values.pooled
    rule = rule_of(terms, ComparisonKey.of(pooled))
    margin = terms.margins.get(pooled.metric, 0.0) if rule == "beat" else 0.0
    fields = {**_numbers(pooled), "margin": margin, "rule": rule}
    fields |= dict.fromkeys(("model", "reference", "difference", "improvement"))
    sign = direction(pooled.metric, labels[pooled.label])
    theirs = [sign * Fraction(value) for value in values.reference_runs if value is not None]
    if values.reason or not theirs:
        return Criterion(**fields, result="not_evaluated", reason=values.reason or "too_few_units")

    bar = max(theirs) if rule == "beat" else min(theirs)
    fields["reference"] = float(sign * bar)
    ours = [sign * Fraction(value) for value in values.model_runs if value is not None]
    if len(ours) < len(terms.method.runs or ()):
        return Criterion(**fields, result="fail", shortfall="runs_rule")

    gain = min(ours) - bar
    fields |= {
        "model": float(sign * min(ours)),
        "difference": float(sign * gain),
        "improvement": float(gain),
    }
    if not (gain > as_written(margin) if rule == "beat" else gain >= 0):
        return Criterion(**fields, result="fail", shortfall="runs_rule")
    if rule == "hold" or terms.method.interval is False:
        return Criterion(**fields, result="pass")
    return interval_rule(terms, pooled).model_copy(update=fields)


def _numbers(comparison: Comparison) -> dict[str, Any]:
    kept = {"label", "metric", "arm", "slice", "model", "reference", "difference", "improvement"}
    kept |= {"ci", "p_value", "units", "unanswered", "scope", "guard", "unbounded"}
    return {name: value for name, value in comparison if name in kept}


def _units_to_settle(row: Comparison, bounds: Bounds, alpha: float) -> int | None:
    """Units for an 80% chance that the interval leaves the nearer bound, on the side it is on."""
    value = row.estimate or 0
    nearer = min(bounds, key=lambda bound: abs(value - bound))
    spread = Spread.seen_in(row, alpha, upper=value < nearer)
    return spread.units_for(abs(value - nearer), alpha) if spread else None
