"""What a readiness check looks at, and what it finds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from troth_contracts.labels import Label
from troth_stats.terms import Sample
from troth_stats.weighting import with_mean_one
from troth_tables.roles import WEIGHT, Role, answer_columns


@dataclass(frozen=True)
class Finding:
    status: Literal["pass", "warn", "fail", "acknowledged", "not_evaluated"]
    detail: str
    reason: str | None = None
    value: float | None = None
    threshold: float | None = None

    @classmethod
    def at_most(cls, value: float, bars: tuple[float, float], detail: str, reason: str) -> Self:
        if value <= bars[0]:
            return cls("pass", detail, None, value, bars[0])
        return cls("warn" if value <= bars[1] else "fail", detail, reason, value, bars[0])

    @classmethod
    def at_least(cls, value: float, bars: tuple[float, float], detail: str, reason: str) -> Self:
        if value >= bars[0]:
            return cls("pass", detail, None, value, bars[0])
        return cls("warn" if value >= bars[1] else "fail", detail, reason, value, bars[0])


def answered(answers: pl.DataFrame, label_id: str, height: int) -> pl.Series:
    if columns := answer_columns(answers.columns, label_id):
        return answers[columns[0]].is_not_null()
    return pl.repeat(False, height, eager=True)


class Judged:
    """The targets of one label that have both an outcome and a score."""

    def __init__(
        self, targets: pl.DataFrame, answers: pl.DataFrame, label_id: str, label: Label
    ) -> None:
        self.label_id, self.label, self._targets = label_id, label, targets
        self.truth: np.ndarray = np.zeros(0)
        self.weights: np.ndarray | None = None
        if label.task != "measure" and (columns := answer_columns(answers.columns, label_id)):
            truth = targets[Role.LABEL.column(label_id)]
            self._kept = truth.is_not_null() & answers[columns[0]].is_not_null()
            if WEIGHT in targets:
                self._kept &= targets[WEIGHT] > 0
                self.weights = with_mean_one(targets[WEIGHT].filter(self._kept).to_numpy())
            self.truth = truth.filter(self._kept).to_numpy()
            values = answers.select(columns).filter(self._kept).to_numpy()
            self.values: np.ndarray = values if len(columns) > 1 else values[:, 0]

    def rows(self, columns: pl.Expr) -> pl.DataFrame:
        chosen = self._targets.select(columns)
        return chosen.filter(self._kept) if chosen.width else chosen

    @cached_property
    def entities(self) -> pl.Series:
        return self._targets["entity"].rle_id().filter(self._kept)

    def sample(self, rows: np.ndarray | None = None, *, clustered: bool = False) -> Sample:
        entities = self.entities if clustered or self.label.task == "ranking" else None
        if entities is not None and rows is not None:
            entities = entities.gather(rows)
        return Sample(
            self.label.task,
            self.truth if rows is None else self.truth[rows],
            None if entities is None else entities.to_numpy(),
            len(self.label.classes or (0, 1)),
            weights=self.weights if rows is None or self.weights is None else self.weights[rows],
        )
