"""Results against a baseline, under a policy. Pure.

A run is set against each case's mean over the promoted runs. If every case had the same value in
the last promoted run, as when all pass, and that is better than the mean, it is set against that
run instead. Rounding errors of floats are discarded, so a fall from 0.8 to 0.7 passes a tolerance
of 0.1.

For a metric of passes and failures, the paired variance is at least the mean of p(1 - p) over the
cases' mean pass rates. Otherwise a few cases that each passed once by luck would fail every usual
run.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import polars as pl

from troth.gate.baseline import HIGHEST, LOWEST, Baseline, mean
from troth.gate.paired import ROUNDING, is_pass_fail, rise, standard_error
from troth.gate.results import CASE, VALUE, Results, among, not_finite, side_by_side
from troth_contracts.gate import (
    MOST_LISTED,
    BypassStatus,
    Cause,
    Change,
    GatePolicy,
    GateResult,
    MetricResult,
    MetricRule,
    Outcome,
    Provenance,
    Restarts,
    worst,
)
from troth_domain.criteria import as_written

FEWEST_CASES_FOR_A_BAND = 5
_WARNINGS = {"within_band", "new_failures"}
_NOW = "now:"


@dataclass(frozen=True)
class Weighed:
    """What the band and the paired rule make of one run."""

    baseline: float
    regression: float
    band: float
    paired_interval: tuple[float, float] | None
    runs: int
    cause: Cause | None


def weigh(
    run: pl.Series, earlier: pl.Series, last: pl.Series, runs: int, rule: MetricRule
) -> Weighed:
    """`run` against `earlier`, the mean of `runs` promoted runs of which `last` is the latest.

    Every threshold is compared as a fraction, so that a loss equal to it is within it.
    """
    sign = _sign(rule)
    # Once every case passes, the failures of older runs must not pay for a newly broken case.
    if last.min() == last.max() and sign * (mean(last) - mean(earlier)) > 0:
        earlier, runs = last, 1
    change = rise(run, earlier, runs=runs, pass_fail=is_pass_fail(run, last))
    regression = -sign * change.mean
    low_high = change.interval(0.05)
    interval = low_high if sign < 0 or not low_high else (0 - low_high[1], 0 - low_high[0])
    tolerance, noise = as_written(rule.tolerance), as_written(rule.noise)
    # The width is that of one run. A mean of many varies less than the run that it is set against.
    half_width = 1.96 * standard_error(last) if len(last) >= FEWEST_CASES_FOR_A_BAND else 0
    band = max(noise, Fraction(half_width))

    cause: Cause | None = None
    if regression > tolerance + band:
        cause = "beyond_band"
    elif regression > tolerance + noise and interval and interval[0] > tolerance:
        cause = "paired_regression"
    elif regression > tolerance:
        cause = "within_band"
    return Weighed(mean(earlier), float(regression), float(band), interval, runs, cause)


def outcome_of(causes: list[Cause]) -> Outcome:
    return "pass" if not causes else "warn" if _WARNINGS.issuperset(causes) else "fail"


def judge(
    results: Results, baseline: Baseline, policy: GatePolicy, provenance: Provenance
) -> GateResult:
    quarantined = sorted({*policy.quarantined, *baseline.header.quarantined})
    now = results.cases.rename({VALUE + name: _NOW + VALUE + name for name in results.metrics})
    joined = side_by_side(baseline.cases, now)
    joined = joined.filter(~among(quarantined)) if quarantined else joined
    known = joined.filter(among(results.crashes)) if results.crashes else joined.clear()
    known = known.drop_nulls(VALUE + next(iter(baseline.header.metrics)))
    crashes = sorted(set(results.crashes) - {*known[CASE], *quarantined})
    metrics = [
        _judge_metric(name, rule, results, baseline, joined, crashed=bool(crashes))
        for name, rule in policy.metrics.items()
    ]
    status: BypassStatus | None = None
    if policy.bypass and policy.bypass.baseline != baseline.digest:
        status = "lapsed"
    elif policy.bypass:
        metrics = [
            metric.model_copy(update={"result": "warn", "bypassed": True})
            if metric.result == "fail" and metric.metric in policy.bypass.metrics
            else metric
            for metric in metrics
        ]
        status = "applied" if any(metric.bypassed for metric in metrics) else "unused"
    before, after = baseline.header.provenance.model_dump(), provenance.model_dump()
    return GateResult(
        overall=worst(metric.result for metric in metrics),
        suite=baseline.header.suite,
        dataset_version=baseline.header.dataset_version,
        baseline_digest=baseline.digest,
        metrics=tuple(metrics),
        provenance=provenance,
        provenance_changes=tuple(
            Change(field=name, baseline=before[name], current=after[name])
            for name in before
            if before[name] != after[name]
        ),
        quarantined=tuple(quarantined),
        bypass=policy.bypass,
        bypass_status=status,
        repeated_cases=results.repeated,
        crashes=tuple(crashes),
        notes=results.notes,
    )


def _judge_metric(
    name: str,
    rule: MetricRule,
    results: Results,
    baseline: Baseline,
    joined: pl.DataFrame,
    crashed: bool,
) -> MetricResult:
    found: dict[str, Any] = {"metric": name, "objective": rule.objective}
    found["tolerance"] = rule.tolerance
    causes: list[Cause] = ["crashed"] if crashed else []
    column, old_name = results.column(name), baseline.metric(name)
    if column is None or not results.cases[column].count():
        return MetricResult(**found, result="fail", causes=(*causes, "not_measured"))
    if old_name is None:
        return MetricResult(**found, result="fail", causes=(*causes, "not_in_baseline"))

    began = baseline.header.restarts.get(old_name, Restarts())
    kind, start = (HIGHEST, began.highest) if _sign(rule) > 0 else (LOWEST, began.lowest)
    sides = baseline.beside(joined, old_name, pl.col(_NOW + column)).select(
        CASE, last=VALUE + old_name, earlier=kind + old_name, run=_NOW + column
    )
    was, now = pl.col("last").is_not_null(), pl.col("run").is_not_null()
    for listing, which in {
        "not_finite_cases": not_finite("run"),
        "missing_cases": was & ~now,
        "new_cases": ~was & now,
        "skipped_cases": ~was & ~now,
    }.items():
        found[listing] = sides.select(pl.col(CASE).filter(which).sort())[CASE].to_list()
    # The entry for a crash goes when the crash is mended.
    mended = set(baseline.header.crashes)
    found["missing_cases"] = [case for case in found["missing_cases"] if case not in mended]

    if found["not_finite_cases"]:
        causes.append("not_finite")
    if found["missing_cases"]:
        causes.append("cases_missing")
    # In one chunk, so that float sums do not depend on how a file was split for reading.
    pairs = sides.filter(was & now & ~not_finite("run")).rechunk()
    if pairs.is_empty():
        causes.append("nothing_compared")
    else:
        runs = baseline.header.runs - start + 1
        weighed = weigh(pairs["run"], pairs["earlier"], pairs["last"], runs, rule)
        causes += [weighed.cause] if weighed.cause else []
        found |= {key: value for key, value in vars(weighed).items() if key != "cause"}
        found |= {"compared": len(pairs), "current": mean(pairs["run"])}
        found |= _changed_cases(pairs, _sign(rule), regressed=weighed.cause is not None)
    if results.tests and not crashed and len(sides.filter(~was, pl.col("run") == 0)):
        causes.append("new_failures")
    return MetricResult(**found, result=outcome_of(causes), causes=tuple(causes))


def _changed_cases(pairs: pl.DataFrame, sign: int, *, regressed: bool) -> dict[str, Any]:
    """Against the last run, which shows what this change did. The largest change comes first."""

    def loss(side: str) -> pl.Expr:
        lost = sign * (pl.col(side) - pl.col("run"))
        return pl.when(lost.abs() > ROUNDING * pl.col("run").abs()).then(lost).otherwise(0)

    changes = pairs.select(loss=loss("last")).with_row_index("row")

    def largest(amounts: pl.DataFrame, most: int | None = None) -> list[str]:
        ranked = amounts.lazy().filter(pl.col("loss") > 0)
        ranked = ranked.sort("loss", descending=True, maintain_order=True).slice(0, most)
        return pairs[CASE].gather(ranked.collect()["row"]).to_list()

    found = {
        "regressed_cases": largest(changes),
        "improved_cases": largest(changes.with_columns(-pl.col("loss")), MOST_LISTED),
        "improved": int((changes["loss"] < 0).sum()),
    }
    if regressed:
        earlier = pairs.select(loss=pl.when(loss("last") == 0).then(loss("earlier")))
        found["lost_earlier_cases"] = largest(earlier.with_row_index("row"), MOST_LISTED)
        found["lost_earlier"] = int((earlier["loss"] > 0).sum())
    return found


def _sign(rule: MetricRule) -> int:
    return 1 if rule.objective == "maximize" else -1
