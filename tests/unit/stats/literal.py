"""Slow, literal twins of the metrics, and small random problems to try them on."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.special import expit, softmax
from sklearn import metrics as sk

from troth_metrics.catalog import METRICS
from troth_metrics.scored import MetricSettings
from troth_stats.kernel.compiling import LANES
from troth_stats.resampling import Resampling
from troth_stats.terms import Sample

SETTINGS = MetricSettings(threshold=0.4, list_size=25, alert_budget=7)
TASKS = ("binary", "multiclass", "regression", "measure")


def metrics_of(task):
    return [name for name, metric in METRICS.items() if task in metric.tasks]


def problem(task, seed=0, entities=150, clustered=False, tied=False):
    """A sample, and three scorers from best to worst."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(3 * np.arange(entities), rng.integers(1, 5, entities) if clustered else 1)
    rows, classes = len(codes), 3 if task == "multiclass" else 2
    truth = rng.normal(size=rows) if task == "regression" else rng.integers(classes, size=rows)
    scorers = {}
    for name, skill in (("a", 2.0), ("b", 1.0), ("c", 0.3)):
        noise = rng.normal(size=(rows, classes))
        noise = np.round(noise) if tied else noise
        if task == "multiclass":
            scorers[name] = softmax(skill * np.eye(classes)[truth] + noise, axis=1)
        elif task == "binary":
            scorers[name] = expit(np.ceil(skill) * truth + noise[:, 0] / skill**0.5 - 1)
        else:
            scorers[name] = truth + noise[:, 0] / skill
    return Sample(task, truth, codes, classes), scorers


def weights_of(units, resamples, seed=0):
    """(resample, unit), without the sample itself."""
    resampling = Resampling(units, resamples, seed)
    found = np.zeros((resampling.width, units.count), np.int64)

    def keep(weights, first):
        lanes = weights.transpose(0, 2, 1).reshape(-1, units.count)
        found[first * LANES : first * LANES + len(lanes)] = lanes

    resampling.read(lambda: keep)
    resampling.run()
    return found[1 : resamples + 1]


@dataclass(frozen=True)
class Rows:
    """What a twin is given, beside the numbers in its metric's name."""

    truth: np.ndarray
    values: np.ndarray
    settings: MetricSettings

    @property
    def predictions(self):
        values = self.values
        return values.argmax(axis=1) if values.ndim == 2 else values >= self.settings.threshold

    def percent(self, percent):
        return -(-len(self.truth) * percent // 100)

    def hits(self, k):
        truth, scores = self.truth, self.values
        order = sorted(range(len(truth)), key=lambda row: (-scores[row], row))[:k]
        if self.settings.ties == "entity_key":
            return Fraction(int(truth[order].sum()))
        above, level = scores > scores[order[-1]], scores == scores[order[-1]]
        share = Fraction(int(truth[level].sum()), int(level.sum()))
        return int(truth[above].sum()) + (len(order) - int(above.sum())) * share

    def precision_at(self, k):
        return self.hits(k) / min(k, len(self.truth))

    def recall_at(self, k):
        return self.hits(k) / int(self.truth.sum())


TWINS = {
    "auc": lambda r: sk.roc_auc_score(r.truth, r.values),
    "average_precision": lambda r: sk.average_precision_score(r.truth, r.values),
    "log_loss": lambda r: sk.log_loss(r.truth, r.values),
    "brier": lambda r: sk.brier_score_loss(r.truth, r.values),
    "accuracy": lambda r: sk.accuracy_score(r.truth, r.predictions),
    "precision": lambda r: sk.precision_score(r.truth, r.predictions),
    "recall": lambda r: sk.recall_score(r.truth, r.predictions),
    "f1": lambda r: sk.f1_score(r.truth, r.predictions),
    "specificity": lambda r: sk.recall_score(r.truth, r.predictions, pos_label=0),
    "fpr": lambda r: 1 - sk.recall_score(r.truth, r.predictions, pos_label=0),
    "balanced_accuracy": lambda r: sk.balanced_accuracy_score(r.truth, r.predictions),
    "mcc": lambda r: sk.matthews_corrcoef(r.truth, r.predictions),
    "bias": lambda r: np.mean(r.values) - np.mean(r.truth),
    "missed": lambda r: np.sum((r.truth == 1) & ~r.predictions),
    "lift@{percent}pct": lambda r, percent: (
        r.precision_at(r.percent(percent)) / Fraction(int(r.truth.sum()), len(r.truth))
    ),
    "capture@{percent}pct": lambda r, percent: r.recall_at(r.percent(percent)),
    "precision@list": lambda r: r.precision_at(r.settings.list_size),
    "recall@list": lambda r: r.recall_at(r.settings.list_size),
    "alert_precision@budget": lambda r: r.precision_at(r.settings.alert_budget),
    "macro_f1": lambda r: sk.f1_score(r.truth, r.predictions, average="macro"),
    "macro_auc": lambda r: sk.roc_auc_score(r.truth, r.values, multi_class="ovr"),
    "r2": lambda r: sk.r2_score(r.truth, r.values),
    "mae": lambda r: sk.mean_absolute_error(r.truth, r.values),
    "rmse": lambda r: sk.root_mean_squared_error(r.truth, r.values),
    "pinball@{level}": lambda r, level: sk.mean_pinball_loss(r.truth, r.values, alpha=level),
    "mean": lambda r: np.mean(r.values),
}
"""By the template that a metric registered. Every metric must have one."""


def literal(metric, truth, values, settings=SETTINGS):
    entry = METRICS[metric]
    return float(TWINS[entry.template](Rows(truth, values, settings), **entry.arguments))
