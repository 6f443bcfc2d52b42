"""The catalogue of metrics: which tasks each fits, which way is better, and what it needs."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["binary", "multiclass", "regression", "measure"]
Objective = Literal["maximize", "minimize"]
Ties = Literal["shared", "entity_key"]
MetricName = Literal[
    "accuracy",
    "alert_precision@budget",
    "auc",
    "average_precision",
    "brier",
    "capture@10pct",
    "capture@1pct",
    "capture@5pct",
    "f1",
    "lift@10pct",
    "lift@1pct",
    "lift@5pct",
    "log_loss",
    "macro_auc",
    "macro_f1",
    "mae",
    "mean",
    "missed",
    "precision",
    "precision@list",
    "r2",
    "recall",
    "recall@list",
    "rmse",
]


@dataclass(frozen=True)
class Metric:
    name: str
    tasks: tuple[Task, ...]
    objective: Objective | None = "maximize"
    """None where the label declares it."""
    lowest: float | None = 0.0
    highest: float | None = 1.0
    """The range of values. None is unbounded."""
    top_percent: int | None = None
    top_size: Literal["list_size", "alert_budget"] | None = None
    """A decision metric takes its k from a percentage of the targets or from the banding policy."""
    at_threshold: bool = False
    """On a binary label, it looks only at which scores reach the threshold."""
    needs_probabilities: bool = False

    @property
    def is_decision(self) -> bool:
        return self.top_percent is not None or self.top_size is not None

    @property
    def is_list(self) -> bool:
        return self.top_size is not None

    @property
    def span(self) -> float | None:
        """The largest improvement that is possible, where there is one."""
        if self.lowest is None or self.highest is None:
            return None
        return self.highest - self.lowest


_BINARY: tuple[Task, ...] = ("binary",)
_CLASSES: tuple[Task, ...] = ("binary", "multiclass")

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric("auc", _BINARY),
        Metric("average_precision", _BINARY),
        Metric("log_loss", _CLASSES, "minimize", highest=None, needs_probabilities=True),
        Metric("brier", _BINARY, "minimize", needs_probabilities=True),
        Metric("accuracy", _CLASSES, at_threshold=True),
        Metric("precision", _BINARY, at_threshold=True),
        Metric("recall", _BINARY, at_threshold=True),
        Metric("f1", _BINARY, at_threshold=True),
        Metric("missed", _BINARY, "minimize", highest=None, at_threshold=True),
        *(Metric(f"lift@{p}pct", _BINARY, highest=100 / p, top_percent=p) for p in (1, 5, 10)),
        *(Metric(f"capture@{p}pct", _BINARY, top_percent=p) for p in (1, 5, 10)),
        Metric("precision@list", _BINARY, top_size="list_size"),
        Metric("recall@list", _BINARY, top_size="list_size"),
        Metric("alert_precision@budget", _BINARY, top_size="alert_budget"),
        Metric("macro_f1", ("multiclass",)),
        Metric("macro_auc", ("multiclass",), needs_probabilities=True),
        Metric("r2", ("regression",), lowest=None),
        Metric("mae", ("regression",), "minimize", highest=None),
        Metric("rmse", ("regression",), "minimize", highest=None),
        Metric("mean", ("measure",), None, lowest=None, highest=None),
    )
}

PRIMARY_METRIC: dict[Task, MetricName] = {
    "binary": "auc",
    "multiclass": "macro_f1",
    "regression": "r2",
    "measure": "mean",
}

METHOD_METRICS: dict[str, frozenset[str]] = {
    "bootstrap": frozenset(METRICS),
    "delong": frozenset({"auc"}),
    "mcnemar": frozenset({"accuracy", "mean"}),
    "paired_t": frozenset({"mean"}),
}
"""The metrics that each kind of method can judge."""
