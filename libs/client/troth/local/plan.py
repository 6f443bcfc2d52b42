"""`troth.plan`: how many units a protocol needs, from a pilot or from stated assumptions."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from troth_contracts.base import Contract
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.evidence import Comparison, Support
from troth_contracts.protocol import Count, ProtocolTerms
from troth_contracts.report import Criterion, Report
from troth_contracts.sample_size import Need, Plan, StudyPlan
from troth_domain.criteria import declared, fewest_units
from troth_judging.sizing import Spread, fewest_for
from troth_metrics.catalog import METRICS
from troth_reports.formatting import number
from troth_reports.verdict.naming import name_of, subject
from troth_reports.verdict.sentences import why_not_evaluated
from troth_stats.boundaries import boundaries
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
    sequential: bool = False
    """The looks are a study's, at growing data. Otherwise they are tries at one holdout."""
    max_units: Count | None = None
    metric: str | None = None
    reference_auc: Chance | None = None
    positive_share: Chance | None = None
    correlation: Annotated[float, Field(gt=-1, lt=1)] | None = None
    discordant_share: Annotated[float, Field(gt=0, le=1)] | None = None
    sd: Annotated[float, Field(gt=0)] | None = None


@dataclass(frozen=True)
class _Sizing:
    """How one criterion's chance of a pass grows with the units of the whole set."""

    named: dict[str, Any]
    """The fields of its `Need` that say which it is."""
    sides: tuple[tuple[Spread, float], ...]
    """For each bound, the spread towards it and the distance to it. Empty if they are unknown."""
    fewest: int
    alpha: float
    share: float = 1.0
    """Of the whole set's units that its slice has."""
    study_looks: int = 1

    def passed_by_look(self, units: int) -> list[float]:
        here, fewest = max(round(units * self.share), 1), round(self.fewest * self.share)
        missed = [0.0] * self.study_looks
        for spread, room in self.sides:
            passed = spread.passed_by_look(here, room, self.alpha, self.study_looks, fewest)
            missed = [before + 1 - chance for before, chance in zip(missed, passed, strict=True)]
        return [max(1 - each, 0.0) for each in missed]

    def chance(self, units: int) -> float:
        if self.study_looks > 1:
            return self.passed_by_look(units)[-1]
        here = max(round(units * self.share), 1)
        missed = sum(1 - spread.power(here, room, self.alpha) for spread, room in self.sides)
        return max(1 - missed, 0.0)

    def need(self, power: float) -> Need | None:
        """None where no amount of data would do."""
        if any(room <= 0 for _, room in self.sides):
            return None
        if (for_power := fewest_for(self.chance, power)) is None:
            return None
        units = max(for_power, self.fewest)
        sizes = [size for size in (units // 4, units // 2, units, units * 2) if size >= self.fewest]
        return Need(
            **self.named,
            units=units,
            limited_by="power" if for_power > self.fewest else "minimum_support",
            power_at={size: round(self.chance(size), 3) for size in sizes if self.sides},
        )


def plan(pilot: Any = None, **aim: Any) -> Plan:
    """Units (entities) for a chance `power` of a pass, if the true improvement is `effect`.

    `pilot` is a report, or the result of `troth.compare`, on data like the test data to come.
    Each of its criteria is sized, and a bar or a gap at the value that the pilot shows.
    With no pilot, state `reference_auc`, `positive_share` and `correlation` for auc;
    `discordant_share` for accuracy or a pass rate; or `sd`, the spread of a unit's difference.
    `aim` holds the fields of `Aim`. With `sequential=True` it sizes a study of so many `looks`.

    >>> troth.plan(effect=0.05, discordant_share=0.2).units
    """
    aim = {name: value for name, value in aim.items() if value is not None}
    notes, pilot_units, rows_each = [], None, 1.0
    if pilot is None:
        wanted = as_model(aim, Aim)
        sizings = [_from_assumptions(wanted)]
    else:
        report = as_model(getattr(pilot, "report", pilot), Report)
        terms = report.terms
        study = terms.sequential.document() | {"sequential": True} if terms.sequential else {}
        wanted = as_model({"alpha": terms.alpha, "looks": terms.looks} | study | aim, Aim)
        sizings = _from_pilot(report, wanted)
        pilot_units = max(support.units for support in report.evidence.support)
        rows_each = max(it.targets + it.unlabelled for it in report.evidence.support) / pilot_units
        if wanted.effect is None and any(sizing.named["arm"] for sizing in sizings):
            notes.append(
                "The effect is the pilot's own, and a pilot that looks good is often lucky. Give "
                "as `effect` the smallest improvement that would matter."
            )
        if (marked := _share_marked(report)) < 1:
            notes.append(f"Each size takes human marks on {marked:.1%} of it, as the pilot has.")
    if wanted.sequential:
        sizings = [replace(it, alpha=wanted.alpha, study_looks=wanted.looks) for it in sizings]
        if rows_each > 1:
            notes.append(
                f"Each unit is taken to have {rows_each:.3g} rows, as in the pilot. More rows of "
                "the same entities add less than new entities do."
            )
    elif wanted.max_units:
        raise InvalidArgument("invalid_option", "`max_units` is a study's. Give `sequential` too.")
    elif wanted.looks > 1:
        notes.append("These looks are tries at one holdout. For a study's, give `sequential`.")
    needs = [_need(sizing, wanted.power) for sizing in sizings]
    if any(need.margin is None for need in needs):
        notes.append("A bar or a gap is sized at the pilot's own value, which may be a lucky one.")
    if any(need.effect is None for need in needs):
        notes.append(
            "Where no effect is shown, the slice is too small in the pilot to say more than how "
            "many units it takes to be judged at all. Passing may take far more."
        )
    if any(METRICS[need.metric].is_list for need in needs):
        notes.append("A list metric gains power only if the list grows with the units.")
    if counts := [need.metric for need in needs if METRICS[need.metric].is_count]:
        notes.append(f"{counts[0]} is a count, so a bound on it must grow with the units.")
    units = max(need.units for need in needs)
    for_all = fewest_for(lambda size: math.prod(it.chance(size) for it in sizings), wanted.power)
    return Plan(
        units=units,
        units_for_all=max(for_all, units) if for_all and len(needs) > 1 else None,
        power=wanted.power,
        alpha=wanted.alpha,
        looks=wanted.looks,
        pilot_units=pilot_units,
        study=_study(sizings, max(for_all or 0, units), rows_each, wanted)
        if wanted.sequential
        else None,
        criteria=tuple(needs),
        notes=tuple(notes),
    )


def _study(sizings: list[_Sizing], units: int, rows_each: float, aim: Aim) -> StudyPlan:
    def passed_by_look(size: int) -> list[float]:
        each = zip(*(sizing.passed_by_look(size) for sizing in sizings), strict=True)
        return [math.prod(chances) for chances in each]

    passed, rows = passed_by_look(units), max(math.ceil(units * rows_each), aim.looks)
    asked = [aim.max_units] if aim.max_units else []
    return StudyPlan(
        max_units=rows,
        expected_units=round(rows * (1 - sum(passed[:-1]) / aim.looks)),
        z_boundaries=boundaries(aim.alpha, aim.looks),
        passed_by_look=tuple(round(chance, 3) for chance in passed),
        power_at={n: round(passed_by_look(math.ceil(n / rows_each))[-1], 3) for n in asked},
    )


def _from_pilot(report: Report, aim: Aim) -> list[_Sizing]:
    stated = ("reference_auc", "positive_share", "correlation", "discordant_share", "sd")
    if any(getattr(aim, name) is not None for name in stated):
        raise InvalidArgument("invalid_option", "Give a pilot or assumptions, not both.")
    rows = zip(report.evidence.comparisons, report.verdict.criteria, strict=False)
    chosen = [(row, criterion) for row, criterion in rows if aim.metric in (None, row.metric)]
    if not chosen:
        raise InvalidArgument(
            "pilot_unusable", f"The pilot has no paired interval for {aim.metric or 'any metric'}."
        )
    compared = {row.metric for row, _ in chosen if row.arm}
    if report.terms.criteria and len(compared) != 1 and (aim.effect, aim.margin) != (None, None):
        raise InvalidArgument(
            "invalid_option",
            "`effect` and `margin` are improvements in one metric's units, and this protocol "
            f"compares {', '.join(sorted(compared)) or 'none'}. Name one as `metric`, or leave "
            "them out.",
        )
    return [_sizing(report, row, criterion, aim) for row, criterion in chosen]


def _sizing(report: Report, row: Comparison, criterion: Criterion, aim: Aim) -> _Sizing:
    terms, alpha = report.terms, 1 - report.evidence.level
    support = next(one for one in report.evidence.support if one.label == row.label)
    is_sliced = bool(row.scope and row.slice)
    small_slice = is_sliced and row.units and row.reason in ("too_few_units", "single_class")
    if row.ci is None and not small_slice:
        raise InvalidArgument(
            "pilot_unusable",
            f"The pilot gives no interval for {subject(report, criterion)} ({criterion.reason}). "
            f"{why_not_evaluated(criterion)} Or plan from assumptions.",
        )
    rarest = _share_needed(row.metric, support)
    (low, high), value = criterion.bounds, row.estimate
    if row.arm:
        low = low if aim.margin is None else aim.margin
        value = value if aim.effect is None or small_slice else aim.effect
    sides = []
    for bound, upper in ((low, False), (high, True)):
        spread = Spread.seen_in(row, alpha, upper=upper)
        if spread and bound is not None and value is not None:
            if row.metric == "auc":
                # A large pilot's guards are too slight to measure, but a smaller test feels them.
                spread = replace(spread, guard=max(spread.guard, _AUC_GUARD / (row.units * rarest)))
            sides.append((spread, bound - value if upper else value - bound))
    share = row.units / support.units if is_sliced else 1.0
    least = fewest_units(terms, declared(terms, row)) if is_sliced else terms.min_units
    least = max(least, METRICS[row.metric].fewest_units(aim.alpha / aim.looks))
    fewest = _fewest(rarest, math.ceil(least / _share_marked(report)), terms.min_class_units)
    named = {
        "metric": row.metric,
        "label": report.labels[row.label].name if len(report.labels) > 1 else None,
        "slice": row.slice,
        "arm": name_of(report, row.arm) or None,
        "effect": value,
        "margin": low if row.arm else None,
        **criterion.model_dump(include={"at_least", "at_most", "gap"}),
    }
    fewest = math.ceil(max(fewest, row.units + 1 if small_slice else 0) / share)
    return _Sizing(named, tuple(sides), fewest, aim.alpha / aim.looks, share)


def _share_marked(report: Report) -> float:
    """Of the units, where human marks correct a judge. An interval's minimum is of those."""
    marks = report.evidence.human_marks
    return marks.units / report.evidence.support[0].units if marks else 1.0


def _share_needed(metric: str, support: Support) -> float:
    """The share of the targets that is in the rarest class that a metric rests on."""
    counts, rests_on = support.class_targets or (), METRICS[metric].rests_on
    if rests_on != "each_class":
        counts = () if rests_on == "everyone" else counts[rests_on == "positives" :][:1]
    return min(filter(None, counts), default=support.targets) / support.targets


def _from_assumptions(aim: Aim) -> _Sizing:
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
    margin = aim.margin or 0.0
    named = {"metric": aim.metric or metrics[0], "effect": effect, "margin": margin}
    fewest = _fewest(rarest, _DEFAULT["min_units"], _DEFAULT["min_class_units"])
    return _Sizing(named, ((spread, effect - margin),), fewest, aim.alpha / aim.looks)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise InvalidArgument("assumptions_inconsistent", f"The assumptions do not fit: {what}.")


def _fewest(rarest: float, min_units: int, in_class: int) -> int:
    """The count of the rarest class varies: allow for its falling two standard deviations short."""
    return max(min_units, math.ceil((1 + math.sqrt(1 + in_class)) ** 2 / rarest))


def _need(sizing: _Sizing, power: float) -> Need:
    if need := sizing.need(power):
        return need
    named = sizing.named
    what = named["metric"] + (f" for {named['slice']}" if named.get("slice") else "")
    if named["margin"] is None:
        raise InvalidArgument(
            "effect_not_above_margin",
            f"In the pilot, {'the gap in ' if named.get('gap') else ''}{what} is "
            f"{number(named['effect'])}, which is not clearly within its bar, so no amount of data "
            "gives a pass. Mend the model, or declare an easier bar.",
        )
    raise InvalidArgument(
        "effect_not_above_margin",
        f"An improvement of {number(named['effect'])} in {what} is not clearly above the margin "
        f"of {number(named['margin'])}, so no amount of data gives a pass. Give a larger `effect`, "
        "or a lower `margin`.",
    )
