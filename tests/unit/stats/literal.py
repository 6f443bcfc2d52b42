"""Slow, literal twins of the metrics, and small random problems to try them on."""

from fractions import Fraction

import numpy as np
from scipy.special import expit, softmax
from sklearn import metrics as sk

from troth_contracts.metrics import METRICS
from troth_stats.kernel.compiling import LANES
from troth_stats.resampling import Resampling
from troth_stats.terms import Parameters, Sample

PARAMETERS = Parameters(threshold=0.4, list_size=25, alert_budget=7)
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


def literal(task, metric, truth, values, parameters=PARAMETERS):
    if METRICS[metric].is_decision:
        return float(decision(metric, truth, values, parameters))
    answers = values.argmax(axis=1) if task == "multiclass" else values >= parameters.threshold
    return {
        "auc": lambda: sk.roc_auc_score(truth, values),
        "average_precision": lambda: sk.average_precision_score(truth, values),
        "log_loss": lambda: sk.log_loss(truth, values),
        "brier": lambda: sk.brier_score_loss(truth, values),
        "accuracy": lambda: sk.accuracy_score(truth, answers),
        "precision": lambda: sk.precision_score(truth, answers),
        "recall": lambda: sk.recall_score(truth, answers),
        "f1": lambda: sk.f1_score(truth, answers),
        "missed": lambda: np.sum((truth == 1) & ~answers),
        "macro_f1": lambda: sk.f1_score(truth, answers, average="macro"),
        "macro_auc": lambda: sk.roc_auc_score(truth, values, multi_class="ovr"),
        "r2": lambda: sk.r2_score(truth, values),
        "mae": lambda: sk.mean_absolute_error(truth, values),
        "rmse": lambda: sk.root_mean_squared_error(truth, values),
        "mean": lambda: np.mean(values),
    }[metric]()


def decision(metric, truth, scores, parameters):
    rows, positives = len(truth), int(np.sum(truth))
    kind, size = metric.split("@")
    if size.endswith("pct"):
        k = -(-rows * int(size[:-3]) // 100)
    else:
        k = min(rows, parameters.list_size if size == "list" else parameters.alert_budget)
    order = sorted(range(rows), key=lambda row: (-scores[row], row))
    if parameters.ties == "entity_key":
        hits = Fraction(int(truth[order[:k]].sum()))
    else:
        above, level = scores > scores[order[k - 1]], scores == scores[order[k - 1]]
        share = Fraction(int(truth[level].sum()), int(level.sum()))
        hits = int(truth[above].sum()) + (k - int(above.sum())) * share
    if kind == "lift":
        return hits / k / Fraction(positives, rows)
    return hits / positives if kind in ("capture", "recall") else hits / k
