"""What a backtest needs to know of its whole dataset, gathered one partition at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from troth_contracts.labels import Label
from troth_judging.readiness.leakage import matured
from troth_judging.safeguards.fitting import Fitted, fit_safeguards, sampled_rows
from troth_tables.erasure import Erased, drop_erased
from troth_tables.roles import Role
from troth_timeline.backtest.terms import Terms, default_window, longest_wait
from troth_timeline.instants import Ints
from troth_timeline.partitions import Map, Partition


class LabelFacts(NamedTuple):
    window: float
    """The days within which an outcome must follow a useful alert, unless the terms say."""
    last_matured: datetime | None
    """When the last label of the train split was known."""
    last_shown: datetime | None
    """The last instant up to which the test targets themselves show outcomes."""


@dataclass(frozen=True)
class Survey:
    labels: Mapping[str, LabelFacts]
    n_erased: int
    fitted: Fitted


class _Found(NamedTuple):
    """One partition's."""

    waits: dict[str, int]
    last_matured: dict[str, datetime | None]
    last_shown: dict[str, datetime | None]
    n_erased: int
    outcomes: pl.DataFrame
    """Which rows are for training, and their labels: a few bytes a row."""


def survey(
    terms: Terms,
    labels: Mapping[str, Label],
    dataset: Sequence[Partition],
    erased: Erased,
    each: Map,
) -> Survey:
    """The facts of each of `labels`, and the safeguards, fitted as on the whole dataset."""
    found = list(each(partial(_survey, terms, labels, erased), dataset))
    facts = {
        key: LabelFacts(
            default_window(label, max(it.waits[key] for it in found)),
            _latest(it.last_matured[key] for it in found),
            _latest(it.last_shown[key] for it in found),
        )
        for key, label in labels.items()
    }
    rows, samples = pl.concat(it.outcomes for it in found), None
    if terms.fitted_arms and len(dataset) == 1:
        rows = drop_erased(dataset[0].load(), erased)[0]
    elif terms.fitted_arms:
        chosen = {key: sampled_rows(rows, key, label, terms.seed) for key, label in labels.items()}
        edges = np.cumsum([0, *(it.outcomes.height for it in found)])
        own = [
            {key: at[slice(*np.searchsorted(at, span))] - span[0] for key, at in chosen.items()}
            for span in pairwise(edges)
        ]
        parts = list(each(partial(_features, erased), list(zip(dataset, own, strict=True))))
        samples = {key: pl.concat((it[key] for it in parts), rechunk=True) for key in labels}
    arms, opaque = terms.fitted_arms, terms.opaque_inputs
    fitted = fit_safeguards(rows, labels, arms, terms.seed, opaque, samples=samples)
    return Survey(facts, sum(it.n_erased for it in found), fitted)


def _survey(
    terms: Terms, labels: Mapping[str, Label], erased: Erased, partition: Partition
) -> _Found:
    columns = pl.exclude("target", f"^{Role.FEATURE.prefix}.*$")
    rows, n_erased = drop_erased(partition.load(columns), erased)
    calendar = terms.calendar
    outcomes = rows.select(
        pl.col("split").cast(pl.Enum(["train"]), strict=False),
        pl.selectors.starts_with(Role.LABEL.prefix, "censored:"),
    )
    return _Found(
        {key: longest_wait(rows, key, label, calendar) for key, label in labels.items()},
        {
            key: matured(rows, key, label, calendar).select(pl.max("matured")).item()
            for key, label in labels.items()
        },
        {key: _last_shown(terms, rows, key) for key in labels},
        n_erased,
        outcomes,
    )


def _last_shown(terms: Terms, rows: pl.DataFrame, label_id: str) -> datetime | None:
    """A label with a horizon says what happened for that long after its anchor."""
    ends = (
        rows.lazy()
        .filter(split="test")
        .select(
            anchor=pl.max("anchor"),
            outcome=pl.max(Role.OUTCOME_AT.column(label_id)),
            labelled=pl.col("anchor")
            .filter(pl.col(Role.LABEL.column(label_id)).is_not_null())
            .max(),
        )
    )
    anchor, outcome, labelled = ends.collect().row(0)
    horizon = terms.labels[label_id].horizon_days or 0
    return _latest((anchor, outcome, labelled and terms.calendar.add_days(labelled, horizon)))


def _features(
    erased: Erased, wanted: tuple[Partition, Mapping[str, Ints]]
) -> dict[str, pl.DataFrame]:
    partition, chosen = wanted
    features = pl.selectors.starts_with(Role.FEATURE.prefix)
    rows = drop_erased(partition.load(features | pl.selectors.by_name("entity")), erased)[0]
    return {label_id: rows.drop("entity")[places] for label_id, places in chosen.items()}


def _latest(instants: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, instants), default=None)
