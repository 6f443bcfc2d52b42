"""Slow, literal twins of the metrics, and small random problems to try them on."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations, product

import numpy as np
from scipy.special import expit, softmax
from sklearn import metrics as sk

from troth_metrics.catalog import METRICS
from troth_metrics.scored import MetricSettings
from troth_stats.kernel.compiling import LANES
from troth_stats.resampling import Resampling
from troth_stats.terms import Sample

SETTINGS = MetricSettings(threshold=0.4, list_size=25, alert_budget=7, payoffs=(1, -10, -25, 90))
TASKS = ("binary", "multiclass", "regression", "measure")


def metrics_of(task):
    """Those that resample plain rows. The others have test files of their own."""
    apart = ("mase", "quantile@0.95")
    return [name for name, metric in METRICS.items() if task in metric.tasks and name not in apart]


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
    weights: np.ndarray | None = None
    previous: np.ndarray | None = None
    queries: np.ndarray | None = None

    @property
    def weighted(self):
        """Keywords for scikit-learn."""
        return {"sample_weight": self.weights}

    def mean(self, values):
        return np.average(values, weights=self.weights)

    @property
    def predictions(self):
        values = self.values
        return values.argmax(axis=1) if values.ndim == 2 else values >= self.settings.threshold

    def listed(self, size, by_weight=False):
        """The share of each row that is in a list of `size` rows, or of that much weight."""
        room, shares = Fraction(size), np.zeros(len(self.truth), object)
        by_key = self.settings.ties == "entity_key"
        for score in np.unique(self.values)[::-1]:
            tied = np.flatnonzero(self.values == score)
            for group in tied[:, None] if by_key else [tied]:
                needed = Fraction(self.weights[group].sum()) if by_weight else len(group)
                shares[group] = min(room / needed, 1)
                if (room := room - needed) <= 0:
                    return shares
        return shares

    def top_percent(self, percent):
        if self.weights is None:
            return self.listed(math.ceil(len(self.truth) * Fraction(str(percent)) / 100))
        return self.listed(self.weights.sum() * percent / 100, by_weight=True)

    def weight_of(self, shares):
        return (
            sum(map(Fraction, shares.tolist())) if self.weights is None else shares @ self.weights
        )

    def precision_of(self, listed):
        return self.weight_of(listed * self.truth) / self.weight_of(listed)

    def recall_of(self, listed):
        return self.weight_of(listed * self.truth) / self.weight_of(self.truth)

    def recall_at_fpr(self, rate):
        fpr, tpr, _ = sk.roc_curve(
            self.truth, self.values, drop_intermediate=False, **self.weighted
        )
        return tpr[fpr <= rate + 1e-13].max()

    def naive_error(self):
        has = ~np.isnan(self.previous)
        weights = None if self.weights is None else self.weights[has]
        return sk.mean_absolute_error(self.truth[has], self.previous[has], sample_weight=weights)

    def over_queries(self, of_grades):
        """The mean over the queries, and over every order of tied items, of a list's figure."""
        figures, weights = [], []
        for query in np.unique(self.queries):
            own = self.queries == query
            grades, scores = self.truth[own].clip(0, None), self.values[own]
            ties = [permutations(grades[scores == score]) for score in np.unique(scores)[::-1]]
            orders = [np.concatenate(order) for order in product(*ties)]
            figures.append(np.mean([of_grades(order) for order in orders]) if grades.any() else 0)
            weights.append(1 if self.weights is None else self.weights[own][0])
        return np.average(figures, weights=weights)


def dcg(grades, k):
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:k], 1))


def relevant_ranks(grades):
    return np.flatnonzero(grades) + 1


TWINS = {
    "auc": lambda r: sk.roc_auc_score(r.truth, r.values, **r.weighted),
    "average_precision": lambda r: sk.average_precision_score(r.truth, r.values, **r.weighted),
    "log_loss": lambda r: sk.log_loss(r.truth, r.values, **r.weighted),
    "brier": lambda r: sk.brier_score_loss(r.truth, r.values, **r.weighted),
    "accuracy": lambda r: sk.accuracy_score(r.truth, r.predictions, **r.weighted),
    "precision": lambda r: sk.precision_score(r.truth, r.predictions, **r.weighted),
    "recall": lambda r: sk.recall_score(r.truth, r.predictions, **r.weighted),
    "f1": lambda r: sk.f1_score(r.truth, r.predictions, **r.weighted),
    "specificity": lambda r: sk.recall_score(r.truth, r.predictions, pos_label=0, **r.weighted),
    "fpr": lambda r: 1 - sk.recall_score(r.truth, r.predictions, pos_label=0, **r.weighted),
    "balanced_accuracy": lambda r: sk.balanced_accuracy_score(r.truth, r.predictions, **r.weighted),
    "mcc": lambda r: sk.matthews_corrcoef(r.truth, r.predictions, **r.weighted),
    "bias": lambda r: r.mean(r.values) - r.mean(r.truth),
    "profit": lambda r: (
        sk.confusion_matrix(r.truth, r.predictions, normalize="all", **r.weighted).ravel()
        @ r.settings.payoffs
    ),
    "missed": lambda r: r.mean((r.truth == 1) & ~r.predictions) * len(r.truth),
    "lift@{percent}pct": lambda r, percent: (
        r.precision_of(r.top_percent(percent)) / r.precision_of(np.ones(len(r.truth), int))
    ),
    "capture@{percent}pct": lambda r, percent: r.recall_of(r.top_percent(percent)),
    "precision@list": lambda r: r.precision_of(r.listed(r.settings.list_size)),
    "recall@list": lambda r: r.recall_of(r.listed(r.settings.list_size)),
    "alert_precision@budget": lambda r: r.precision_of(r.listed(r.settings.alert_budget)),
    "macro_f1": lambda r: sk.f1_score(
        r.truth, r.predictions, labels=np.unique(r.truth), average="macro", **r.weighted
    ),
    "macro_auc": lambda r: sk.roc_auc_score(r.truth, r.values, multi_class="ovr", **r.weighted),
    "r2": lambda r: sk.r2_score(r.truth, r.values, **r.weighted),
    "mae": lambda r: sk.mean_absolute_error(r.truth, r.values, **r.weighted),
    "rmse": lambda r: sk.root_mean_squared_error(r.truth, r.values, **r.weighted),
    "pinball@{level}": lambda r, level: sk.mean_pinball_loss(
        r.truth, r.values, alpha=level, **r.weighted
    ),
    "pass@{k}": lambda r, k: r.mean(r.values),
    "recall@fpr={rate}": lambda r, rate: r.recall_at_fpr(rate),
    "wape": lambda r: r.mean(abs(r.values - r.truth)) / r.mean(abs(r.truth)),
    "mase": lambda r: sk.mean_absolute_error(r.truth, r.values, **r.weighted) / r.naive_error(),
    "quantile@{level}": lambda r, level: np.quantile(
        r.values, level, method="inverted_cdf", weights=r.weights
    ),
    "ndcg@{k}": lambda r, k: r.over_queries(lambda g: dcg(g, k) / dcg(sorted(g)[::-1], k)),
    "recall@{k}": lambda r, k: r.over_queries(lambda g: np.mean(relevant_ranks(g) <= k)),
    "mrr": lambda r: r.over_queries(lambda g: 1 / relevant_ranks(g)[0]),
    "map": lambda r: r.over_queries(
        lambda g: np.mean([found / rank for found, rank in enumerate(relevant_ranks(g), 1)])
    ),
    "mean": lambda r: r.mean(r.values),
}
"""By the template that a metric registered. Every metric must have one."""


def literal(metric, truth, values, settings=SETTINGS, weights=None, **columns):
    entry = METRICS[metric]
    rows = Rows(truth, values, settings, weights, **columns)
    return float(TWINS[entry.template](rows, **entry.arguments))
