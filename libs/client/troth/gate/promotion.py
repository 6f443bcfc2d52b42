"""The baseline that follows from some results and the baseline before them. Pure."""

from collections.abc import Collection
from datetime import datetime

import polars as pl

from troth.gate.baseline import HIGHEST, LOWEST, Baseline, encode, mean
from troth.gate.results import CASE, VALUE, Results, examples, not_finite
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.gate import Aggregate, BaselineHeader, Provenance, Reset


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
        for metric in before.header.metrics:
            column = results.column(metric)
            if column not in cases.columns:
                raise FailedPrecondition(
                    "metric_missing",
                    f"The baseline holds {metric!r} and these results do not measure it. Measure "
                    "it, or drop it on purpose with --reset --by NAME --reason TEXT.",
                )
            cases = _carry_extremes(cases, column.removeprefix(VALUE), before, metric, counted)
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
    cases = results.cases.sort(CASE)
    for metric in results.metrics:
        column = VALUE + metric
        if len(broken := cases.filter(not_finite(column) & counted)[CASE]):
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


def _carry_extremes(
    cases: pl.DataFrame, metric: str, before: Baseline, old_name: str, counted: pl.Expr
) -> pl.DataFrame:
    value = pl.col(VALUE + metric)
    old = before.cases.filter(pl.col(VALUE + old_name).is_not_null()).select(
        CASE, high=HIGHEST + old_name, low=LOWEST + old_name
    )
    lost = old.filter(counted).join(cases.filter(value.is_not_null()), CASE, "anti")[CASE].sort()
    if len(lost):
        raise FailedPrecondition(
            "cases_missing",
            f"These results have no {metric!r} for {examples(lost, len(lost))}, so the gate would "
            "stop guarding them. Run them, quarantine them (--quarantine CASE, or --policy FILE), "
            "or drop them on purpose with --reset --by NAME --reason TEXT.",
        )
    cases = cases.join(old, CASE, "left", maintain_order="left")
    for extreme, name, sign in ((HIGHEST, "high", 1), (LOWEST, "low", -1)):
        if sign * cases.filter(counted).select((pl.col(name) - value).sum()).item() > 0:
            kept = pl.when(value.is_not_null()).then(pl.col(name).fill_null(value))
            cases = cases.with_columns(kept.alias(extreme + metric))
    return cases.drop("high", "low")
