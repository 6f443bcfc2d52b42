"""The baseline that follows from some results and the baseline before them. Pure."""

from collections.abc import Collection
from datetime import datetime

import polars as pl

from troth.gate.baseline import HIGHEST, LOWEST, Baseline, encode, mean
from troth.gate.results import CASE, VALUE, Results, examples, not_finite, side_by_side
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.gate import Aggregate, BaselineHeader, Provenance, Reset

_PAST = "past:"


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
    counted = ~pl.col(CASE).is_in([*quarantined, *excused])
    cases = _measured(results, counted)
    metrics = [name.removeprefix(VALUE) for name in cases.columns if name != CASE]
    cases = cases.with_columns(
        pl.col(VALUE + metric).alias(extreme + metric)
        for metric in metrics
        for extreme in (HIGHEST, LOWEST)
    )
    if before and not reset:
        cases = _with_the_past(cases, results, before, counted)
    cases = cases if cases[CASE].is_sorted() else cases.sort(CASE)
    header = BaselineHeader(
        suite=suite,
        dataset_version=dataset_version,
        provenance=provenance,
        created_at=now,
        previous=before and before.digest,
        reset=reset,
        quarantined=tuple(sorted(set(quarantined))),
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
        causes = [*results.notes, *(error.detail for error in results.unreadable.values())]
        raise InvalidArgument(
            "nothing_measured",
            " ".join(["A baseline needs a measured metric, and these results hold none.", *causes]),
        )
    return cases


def _with_the_past(
    cases: pl.DataFrame, results: Results, before: Baseline, counted: pl.Expr
) -> pl.DataFrame:
    """`cases`, with the old extremes in place of its own wherever they are still the extremes."""
    past = before.cases.select(CASE, pl.exclude(CASE).name.prefix(_PAST))
    both = side_by_side(past, cases.with_columns(in_this_run=True))
    for name in before.header.metrics:
        column = results.column(name)
        if column is None or column not in cases.columns:
            raise FailedPrecondition(
                "metric_missing",
                f"The baseline holds {name!r} and these results do not measure it. Measure it, "
                "or drop it on purpose with --reset --by NAME --reason TEXT.",
            )
        value = pl.col(column)
        gone = pl.col(_PAST + VALUE + name).is_not_null() & value.is_null()
        if len(lost := both.filter(counted & gone)[CASE]):
            raise FailedPrecondition(
                "cases_missing",
                f"These results have no {name!r} for {examples(lost, len(lost))}, so the gate "
                "would stop guarding them. Run them, quarantine them (--quarantine CASE, or "
                "--policy FILE), or drop them on purpose with --reset --by NAME --reason TEXT.",
            )
        for extreme, sign in ((HIGHEST, 1), (LOWEST, -1)):
            old = pl.col(_PAST + extreme + name)
            if sign * both.select((old - value).filter(counted).sum()).item() > 0:
                kept = pl.when(value.is_not_null()).then(old.fill_null(value))
                both = both.with_columns(kept.alias(extreme + column.removeprefix(VALUE)))
    return both.filter("in_this_run").select(cases.columns)
