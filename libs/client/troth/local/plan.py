"""`troth.plan`: how many units a protocol needs, from a pilot or from stated assumptions."""

import math
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from troth_contracts.base import Contract
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.report import Report
from troth_contracts.sample_size import Need, Plan
from troth_judging.sizing import Spread
from troth_metrics.catalog import METRICS
from troth_reports.formatting import number
from troth_reports.verdict.sentences import name_of, why_not_evaluated
from troth_stats.power import auc_standard_error, discordance_standard_error

Chance = Annotated[float, Field(gt=0, lt=1)]
_DEFAULT = {name: field.default for name, field in ProtocolTerms.model_fields.items()}
_NOMINAL_UNITS = 10_000
_AUC_GUARD = 0.4
"""About how far the guards move a bound on auc, times the units in the rarer class."""


class Aim(Contract):
    effect: float | None = None
    margin: float | None = None
    power: float = Field(default=0.8, ge=0.5, lt=1)
    alpha: float = Field(default=_DEFAULT["alpha"], ge=1e-4, le=0.5)
    looks: int = Field(default=1, ge=1, le=100)
    metric: str | None = None
    reference_auc: Chance | None = None
    positive_share: Chance | None = None
    correlation: Annotated[float, Field(gt=-1, lt=1)] | None = None
    discordant_share: Annotated[float, Field(gt=0, le=1)] | None = None
    sd: Annotated[float, Field(gt=0)] | None = None


def plan(pilot: Any = None, **aim: Any) -> Plan:
    """Units (entities) for a chance `power` of a pass, if the true improvement is `effect`.

    `pilot` is a report, or the result of `troth.compare`, on data like the test data to come.
    With no pilot, state `reference_auc`, `positive_share` and `correlation` for auc;
    `discordant_share` for accuracy or a pass rate; or `sd`, the spread of a unit's difference.
    `aim` holds the fields of `Aim`.

    >>> troth.plan(effect=0.05, discordant_share=0.2).units
    """
    wanted = as_model(aim, Aim)
    notes, pilot_units = [], None
    if pilot is None:
        needs = [_from_assumptions(wanted)]
    else:
        report = as_model(getattr(pilot, "report", pilot), Report)
        needs = _from_pilot(report, wanted)
        pilot_units = max(criterion.units for criterion in report.verdict.criteria)
        if wanted.effect is None:
            notes.append(
                "The effect is the pilot's own, and a pilot that looks good is often lucky. Give "
                "as `effect` the smallest improvement that would matter."
            )
    if len(needs) > 1:
        notes.append("The power is for each criterion. All must pass, which is less likely.")
    if any(METRICS[need.metric].is_list for need in needs):
        notes.append("A list metric gains power only if the list grows with the units.")
    return Plan(
        units=max(need.units for need in needs),
        power=wanted.power,
        alpha=wanted.alpha,
        looks=wanted.looks,
        pilot_units=pilot_units,
        criteria=tuple(needs),
        notes=tuple(notes),
    )


def _from_pilot(report: Report, aim: Aim) -> list[Need]:
    stated = ("reference_auc", "positive_share", "correlation", "discordant_share", "sd")
    if any(getattr(aim, name) is not None for name in stated):
        raise InvalidArgument("invalid_option", "Give a pilot or assumptions, not both.")
    supports = {support.label: support for support in report.evidence.support}
    needs = []
    for found, criterion in zip(report.evidence.comparisons, report.verdict.criteria, strict=False):
        if aim.metric not in (None, found.metric) or found.arm is None:
            continue
        if (spread := Spread.seen_in(found, 1 - report.evidence.level)) is None:
            raise InvalidArgument(
                "pilot_unusable",
                f"The pilot gives no interval for {found.metric} ({criterion.reason}). "
                f"{why_not_evaluated(criterion)} Or plan from assumptions.",
            )
        support = supports[found.label]
        rarest = min(filter(None, support.class_targets or [support.targets])) / support.targets
        if found.metric == "auc":
            # The guards of a large pilot are too slight to measure, but a smaller test feels them.
            spread = replace(spread, guard=max(spread.guard, _AUC_GUARD / (spread.units * rarest)))
        effect = (found.improvement or 0.0) if aim.effect is None else aim.effect
        margin = (criterion.margin or 0.0) if aim.margin is None else aim.margin
        need = _need(found.metric, spread, effect, margin, rarest, aim)
        needs.append(need.model_copy(update={"arm": name_of(report, found.arm)}))
    if not needs:
        raise InvalidArgument(
            "pilot_unusable", f"The pilot has no paired interval for {aim.metric or 'any metric'}."
        )
    return needs


def _from_assumptions(aim: Aim) -> Need:
    """Each guard is the leading term of what the guarded interval adds to the normal one."""
    effect, units, rarest = aim.effect, _NOMINAL_UNITS, 1.0
    for_auc = (aim.reference_auc, aim.positive_share, aim.correlation)
    ways = [
        any(v is not None for v in for_auc),
        aim.discordant_share is not None,
        aim.sd is not None,
    ]
    if effect is None or sum(ways) != 1 or (ways[0] and None in for_auc):
        raise InvalidArgument(
            "assumptions_required",
            "With no pilot, give `effect` and one of: `reference_auc`, `positive_share` and "
            "`correlation` (for auc); `discordant_share` (for accuracy or a pass rate); `sd` (for "
            "a mean of differences).",
        )
    if aim.sd is not None:
        metrics = ["mean", "mae", "brier", "log_loss"]
        spread = Spread(units, aim.sd / math.sqrt(units), 4 * aim.sd / units)
    elif aim.discordant_share is not None:
        metrics = ["accuracy", "mean"]
        _require(abs(effect) < aim.discordant_share, "`discordant_share` must exceed the effect")
        error = discordance_standard_error(aim.discordant_share, effect, units)
        spread = Spread(units, error, 2 / units)
    else:
        metrics = ["auc"]
        auc, share, correlation = (value or 0.0 for value in for_auc)
        _require(0 < auc + effect < 1, "`reference_auc` plus the effect must be below 1")
        rarest = min(share, 1 - share)
        error = auc_standard_error(auc + effect, auc, correlation, units, share)
        spread = Spread(units, error, _AUC_GUARD / (units * rarest))
    _require(
        aim.metric in (None, *metrics), f"they describe {metrics[0]}; use a pilot for {aim.metric}"
    )
    return _need(aim.metric or metrics[0], spread, effect, aim.margin or 0.0, rarest, aim)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise InvalidArgument("assumptions_inconsistent", f"The assumptions do not fit: {what}.")


def _need(
    metric: str, spread: Spread, effect: float, margin: float, rarest: float, aim: Aim
) -> Need:
    alpha, gap = aim.alpha / aim.looks, effect - margin
    if (for_power := spread.units_for(gap, alpha, aim.power)) is None:
        raise InvalidArgument(
            "effect_not_above_margin",
            f"An improvement of {number(effect)} in {metric} is not clearly above the margin of "
            f"{number(margin)}, so no amount of data gives a pass. Give a larger `effect`, or a "
            "lower `margin`.",
        )
    # The count of the rarest class varies: allow for its falling two standard deviations short.
    in_class = _DEFAULT["min_class_units"]
    fewest = max(_DEFAULT["min_units"], math.ceil((1 + math.sqrt(1 + in_class)) ** 2 / rarest))
    units = max(for_power, fewest)
    sizes = [size for size in (units // 4, units // 2, units, units * 2) if size >= fewest]
    return Need(
        metric=metric,
        effect=effect,
        margin=margin,
        units=units,
        limited_by="power" if for_power >= fewest else "minimum_support",
        power_at={size: round(spread.power(size, gap, alpha), 3) for size in sizes},
    )
