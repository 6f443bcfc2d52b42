"""The baseline that follows from some results and the baseline before them. Pure.

A mean restarts from a promoted run that beats it in a paired t-test at one-sided 0.0005, so a
real gain is held and a lucky run is not. A promotion knows no objective, so it keeps two means for
each metric: `highest`, which a clear rise restarts, and `lowest`, which a clear fall restarts. A
new case's mean starts at its first run. Quarantined cases take no part in a restart, or in the
band.
"""

from collections.abc import Collection
from datetime import datetime

import polars as pl

from troth.gate.baseline import HIGHEST, LOWEST, MEANS, SINCE, Baseline, mean
from troth.gate.baseline_format import encode
from troth.gate.paired import averaged_in, is_pass_fail, rise
from troth.gate.results import CASE, VALUE, Results, among, examples, not_finite, side_by_side
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.gate import Aggregate, BaselineHeader, Provenance, Reset, Restarts

_NOW = "now:"


def next_baseline(
    results: Results,
    before: Baseline | None,
    *,
    suite: str,
    dataset_version: str,
    provenance: Provenance,
    now: datetime,
    quarantined: Collection[str] = (),
    excused: Collection[str] = (),
    reset: Reset | None = None,
) -> Baseline:
    """`quarantined` is stored in the baseline. `excused` is the policy's quarantine, and is not."""
    counted = ~among([*quarantined, *excused])
    cases = _measured(results, counted)
    metrics = [name.removeprefix(VALUE) for name in cases.columns if name != CASE]
    past = None if reset else before
    number = past.header.runs + 1 if past else 1
    restarts = dict.fromkeys(metrics, Restarts(highest=number, lowest=number))
    history = {
        kind + metric: pl.lit(1.0) if kind == SINCE else pl.col(VALUE + metric)
        for metric in metrics
        for kind in (*MEANS, SINCE)
    }
    if past:
        cases, continued = _with_the_past(cases, results, past, counted)
        restarts |= continued
    cases = cases.with_columns(
        start.alias(name) for name, start in history.items() if name not in cases.columns
    ).select(CASE, *(kind + metric for metric in metrics for kind in (VALUE, *MEANS, SINCE)))
    cases = cases if cases[CASE].is_sorted() else cases.sort(CASE)
    header = BaselineHeader(
        suite=suite,
        dataset_version=dataset_version,
        provenance=provenance,
        created_at=now,
        previous=before and before.digest,
        reset=reset,
        quarantined=tuple(sorted(set(quarantined))),
        crashes=tuple(cases.filter(among(results.crashes))[CASE]),
        runs=number,
        restarts=restarts,
        metrics={
            metric: Aggregate(
                mean=mean(cases[VALUE + metric]),
                cases=cases[VALUE + metric].count(),
                highest=mean(cases[HIGHEST + metric]),
                lowest=mean(cases[LOWEST + metric]),
            )
            for metric in metrics
        },
    )
    return encode(header, cases)


def restarts_mean(
    run: pl.Series, earlier: pl.Series, last: pl.Series, runs: int, sign: int
) -> bool:
    """Whether `run` clearly beats the mean of `runs` earlier runs, so that it is the new level."""
    return rise(run, earlier, runs=runs, pass_fail=is_pass_fail(run, last)).is_clear(sign)


def _measured(results: Results, counted: pl.Expr) -> pl.DataFrame:
    cases = results.cases
    for metric in results.metrics:
        column = VALUE + metric
        if len(broken := cases.filter(not_finite(column) & counted)[CASE].sort()):
            raise InvalidArgument(
                "not_finite",
                f"{metric!r} is NaN or infinite for {examples(broken, len(broken))}. Mend or "
                "quarantine those cases, or choose the baseline's metrics with --metric.",
            )
        cases = cases.with_columns(pl.when(~not_finite(column)).then(pl.col(column)))
        if not cases[column].count():
            cases = cases.drop(column)
    if cases.width == 1:
        causes = results.notes or [error.detail for error in results.unreadable.values()][:5]
        raise InvalidArgument(
            "nothing_measured",
            " ".join(["A baseline needs a measured metric, and these results hold none.", *causes]),
        )
    return cases


def _with_the_past(
    cases: pl.DataFrame, results: Results, before: Baseline, counted: pl.Expr
) -> tuple[pl.DataFrame, dict[str, Restarts]]:
    """`cases` with the means of the baseline's metrics, and the runs at which those began."""
    now = cases.select(CASE, pl.exclude(CASE).name.prefix(_NOW), in_this_run=True)
    both = side_by_side(before.cases, now).with_columns(counted=counted)
    may_leave = among([*before.header.crashes, *results.replaced])
    number = before.header.runs + 1
    columns = [both[CASE], *(both[_NOW + name].alias(name) for name in cases.columns[1:])]
    restarts = {}
    for name in before.header.metrics:
        column = results.column(name)
        if column is None or column not in cases.columns:
            raise FailedPrecondition(
                "metric_missing",
                f"The baseline holds {name!r} and these results do not measure it. Measure it, "
                "or drop it on purpose with --reset --by NAME --reason TEXT.",
            )
        both = before.beside(both, name, pl.col(_NOW + column))
        run, last = both[_NOW + column], both[VALUE + name]
        gone = both["counted"] & last.is_not_null() & run.is_null()
        if len(lost := both.filter(gone, ~may_leave)[CASE]):
            raise FailedPrecondition(
                "cases_missing",
                f"These results have no {name!r} for {examples(lost, len(lost))}, so the gate "
                "would stop guarding them. Run them, quarantine them (--quarantine CASE, or "
                "--policy FILE), or drop them on purpose with --reset --by NAME --reason TEXT.",
            )
        metric = column.removeprefix(VALUE)
        since = both.select(
            pl.when(last.is_null()).then(float(number)).otherwise(pl.col(SINCE + name))
        ).to_series()
        paired = both["counted"] & last.is_not_null() & run.is_not_null()
        began = before.header.restarts.get(name, Restarts())
        starts = {HIGHEST: began.highest, LOWEST: began.lowest}
        for kind, sign in MEANS.items():
            earlier, runs = both[kind + name], number - starts[kind]
            if paired.any() and restarts_mean(
                run.filter(paired), earlier.filter(paired), last.filter(paired), runs, sign
            ):
                starts[kind] = number
                columns.append(run.alias(kind + metric))
            else:
                level = averaged_in(run, earlier, (number - since).clip(upper_bound=runs))
                columns.append(level.fill_null(run).alias(kind + metric))
        columns.append(since.alias(SINCE + metric))
        restarts[metric] = Restarts(highest=starts[HIGHEST], lowest=starts[LOWEST])
    return pl.DataFrame(columns).filter(both["in_this_run"]), restarts
