"""Rows as samples of cases: which rows belong together, their mean, and pass@k.

The gate uses this too, so it needs Polars alone.
"""

from collections.abc import Mapping
from math import comb

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.texts import composed, texts
from troth_tables.names import listed, quoted
from troth_tables.read.table import Table, first

# Rows of one case that differ in one of these columns are not samples of one measurement.
VARIANTS = (
    *("model", "model_name", "model_id", "provider", "system", "agent", "candidate", "variant"),
    *("promptIdx", "filter", "doc_hash", "harness_run", "metric", "scorer"),
    *("agent_version", "prompt_version", "dataset_version"),
    *("benchmark", "benchmark_id", "dataset", "suite"),
)


def rows_where(table: Table, where: Mapping[str, str]) -> Table:
    """The rows that have each of these values."""
    for column, wanted in where.items():
        values = texts(table, column)
        matches = values.eq_missing(composed(pl.Series([wanted.strip()]))[0] or None)
        if not matches.any():
            raise InvalidArgument(
                "no_cases",
                f"No row of {table.name} has {column}={wanted}. That column holds "
                f"{listed(values.drop_nulls().unique().sort(), 5) or 'nothing'}.",
            )
        table = table.filter(matches)
    return table


def within_tasks(table: Table, cases: pl.Series) -> pl.Series:
    """Each task of a harness numbers its own cases. Where two share a name, all are task/name."""
    if not table.has("task") or first_mixed(cases, tasks := texts(table, "task")) is None:
        return cases
    return (tasks.fill_null("") + "/" + cases).alias(cases.name)


def refuse_variants(table: Table, groups: pl.Series, cases: pl.Series) -> None:
    """Refuse rows that would be averaged, as their `groups` say, and measure different things."""
    for column in filter(table.has, VARIANTS):
        values = texts(table, column)
        if (row := first_mixed(groups, values)) is not None:
            found = values.filter(groups == groups[row]).unique(maintain_order=True)
            raise InvalidArgument(
                "duplicate_case",
                f"{table.where(row)}: the case {cases[row]!r} has rows for more than one "
                f"{column} ({listed(found, 5)}), which must not be averaged. "
                f"Choose one with --where {column}=VALUE.",
            )


def first_mixed(groups: pl.Series, values: pl.Series) -> int | None:
    """The first row whose value is not that of its group's first row. Blanks differ from none."""
    if values.n_unique() == 1:
        return None
    value = pl.col("value")
    differs = (value != value.drop_nulls().first().over("group")).arg_true().first()
    row: int | None = pl.DataFrame({"group": groups, "value": values}).select(differs).item()
    return row


def mean_of_samples(values: pl.Expr) -> pl.Expr:
    """With a sample unscored, the rest would be a different and easier measurement."""
    return pl.when(~values.has_nulls()).then(values.mean())


def are_passes(values: pl.Series) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def pass_at_k(
    k: int, shares: pl.Series, samples: pl.Series | None, whose: str, cases: pl.Series | None = None
) -> pl.Series:
    """For each case, the chance that at least one of k samples passes.

    `shares` is the share of each case's `samples` that passed, and None is one sample each. The
    estimator, 1 - C(failures, k) / C(samples, k), is unbiased (Chen et al., 2021).
    """
    if samples is None:
        if not are_passes(shares):
            raise InvalidArgument(
                "pass_at_k_needs_passes",
                f"pass@{k} needs a pass or a fail (1 or 0) for each sample, and {whose} has other "
                "values. Give a row for each sample, with --case and --value.",
            )
        samples = pl.repeat(1, len(shares), eager=True)
    short = (samples < k) & shares.is_not_null()
    if (row := first(short)) is not None:
        case = "one" if cases is None else quoted(cases[row])
        raise InvalidArgument(
            "too_few_samples",
            f"pass@{k} needs {k} samples of each case, and {whose} has fewer for {short.sum():,} "
            f"of {len(short):,}: {case} has {samples[row]}. Run more, or choose a smaller k.",
        )
    counts = pl.DataFrame(
        {"all": samples.cast(pl.Int64), "failed": ((1 - shares) * samples).round().cast(pl.Int64)}
    )
    kinds = counts.drop_nulls().unique()
    chances = [(comb(n, k) - comb(failed, k)) / comb(n, k) for n, failed in kinds.rows()]
    kinds = kinds.with_columns(chance=pl.Series(chances, dtype=pl.Float64))
    found = counts.join(kinds, on=counts.columns, how="left", maintain_order="left")
    return found["chance"].alias(shares.name)
