"""How many units a criterion needs, given that a standard error shrinks with their root."""

import math
from statistics import NormalDist

_NORMAL = NormalDist()


def units_needed(
    units: int, standard_error: float, gap: float, alpha: float = 0.05, power: float = 0.8
) -> int | None:
    """Units at which a true improvement `gap` above the margin passes with this `power`.

    `standard_error` is the one seen on `units`. None where no amount of data would do.
    """
    if gap <= 0:
        return None
    z = max(_NORMAL.inv_cdf(power) - _NORMAL.inv_cdf(alpha / 2), 0.0)
    growth = z * standard_error / gap
    needed = units * growth * growth
    return max(2, math.ceil(needed)) if needed < 2**53 else None


def power_at(
    units: int, pilot_units: int, standard_error: float, gap: float, alpha: float = 0.05
) -> float:
    """The chance of a pass on `units`, from the `standard_error` seen on `pilot_units`."""
    if standard_error == 0:
        return float(gap > 0)
    error = standard_error * math.sqrt(pilot_units / units)
    return _NORMAL.cdf(gap / error + _NORMAL.inv_cdf(alpha / 2))


def unseen_share(units: float, alpha: float) -> float:
    """A kind of unit with this share of the population stays out of alpha / 2 of all samples."""
    return -math.expm1(math.log(max(alpha / 2, 1e-300)) / units)


def auc_standard_error(
    auc_model: float, auc_reference: float, correlation: float, units: int, positive_share: float
) -> float:
    """Of a paired difference of AUCs with this `correlation`, by Hanley and McNeil's variance."""
    positives, negatives = units * positive_share, units * (1 - positive_share)

    def variance(auc: float) -> float:
        among_positives = (positives - 1) * (auc / (2 - auc) - auc**2)
        among_negatives = (negatives - 1) * (2 * auc**2 / (1 + auc) - auc**2)
        total = auc * (1 - auc) + among_positives + among_negatives
        return max(total, 0.0) / (positives * negatives)

    model, reference = variance(auc_model), variance(auc_reference)
    return math.sqrt(max(model + reference - 2 * correlation * math.sqrt(model * reference), 0.0))


def discordance_standard_error(discordant_share: float, effect: float, units: int) -> float:
    """Of a paired difference of 0/1 values that disagree on this share of the units."""
    return math.sqrt(max(discordant_share - effect**2, 0.0) / units)
