"""Problems for the bootstrap benchmarks, and the time that Troth and its peers take on them."""

import math
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special, stats
from sklearn import metrics as sk

from tests.bench.figure import median_seconds
from tests.unit.stats.literal import literal
from troth_metrics.catalog import METRICS
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import analyse
from troth_stats.terms import IntervalMethod, Sample

PARAMETERS = MetricSettings(list_size=500, alert_budget=50, payoffs=(0, -10, 0, 90))


@dataclass(frozen=True)
class Problem:
    sample: Sample
    model: np.ndarray
    reference: np.ndarray


def problem(task, rows, tied=False, rows_each=1):
    """Two scorers. A fifth of binary rows are positive, and tied scores have two decimals."""
    rng = np.random.default_rng(rows)
    if task == "multiclass":
        truth = rng.integers(3, size=rows)
        logits = (skill * np.eye(3)[truth] + rng.normal(size=(rows, 3)) for skill in (1.5, 1))
        scores = [special.softmax(np.round(x, 1) if tied else x, axis=1) for x in logits]
    else:
        truth = (rng.random(rows) < 0.2).astype(int) if task == "binary" else rng.normal(size=rows)
        scores = [special.expit(skill * truth + rng.normal(size=rows) - 1) for skill in (1.5, 1)]
        scores = [np.round(values, 2) for values in scores] if tied else scores
    classes = 3 if task == "multiclass" else 2
    previous = np.roll(truth, 1) if task == "regression" else None
    sample = Sample(task, truth, np.arange(rows) // rows_each, classes, previous=previous)
    return Problem(sample, *scores)


def troth_seconds(case, metrics, resamples, repeat=3):
    """From arrays to each metric's default interval and p-value, sorting and guards included."""

    def judge():
        scorers = {"model": case.model, "reference": case.reference}
        analysis = analyse(
            case.sample, scorers, metrics, PARAMETERS, IntervalMethod(resamples=resamples)
        )
        for metric in metrics:
            found = analysis.compare(metric, "model", "reference")
            assert found.interval() and found.p_value is not None  # noqa: PT018

    return median_seconds(judge, repeat)


def _top_hits(metric, truth, scores):
    """scikit-learn has no top-k metric, so this is its precision on the flagged top."""
    entry = METRICS[metric]
    k = getattr(PARAMETERS, entry.top_size or "", 0) or math.ceil(
        len(truth) * entry.top_percent / 100
    )
    k = min(k, len(truth))
    return sk.precision_score(truth, scores >= np.partition(scores, -k)[-k])


def _peer_metric(metric):
    if METRICS[metric].is_decision:
        return partial(_top_hits, metric)
    return {
        "auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "accuracy": sk.accuracy_score,
        "precision": sk.precision_score,
        "recall": sk.recall_score,
        "f1": sk.f1_score,
        "missed": lambda truth, answers: sk.confusion_matrix(truth, answers)[1, 0],
        "specificity": partial(sk.recall_score, pos_label=0),
        "fpr": lambda truth, answers: 1 - sk.recall_score(truth, answers, pos_label=0),
        "balanced_accuracy": sk.balanced_accuracy_score,
        "mcc": sk.matthews_corrcoef,
        "pinball@0.9": partial(sk.mean_pinball_loss, alpha=0.9),
        "mase": lambda truth, values: (
            sk.mean_absolute_error(truth, values) / np.abs(np.diff(truth)).mean()
        ),
        "macro_f1": partial(sk.f1_score, average="macro"),
        "macro_auc": partial(sk.roc_auc_score, multi_class="ovr"),
        "r2": sk.r2_score,
        "mae": sk.mean_absolute_error,
        "rmse": sk.root_mean_squared_error,
        "mean": lambda _, values: np.mean(values),
    }.get(metric, partial(literal, metric))


def scipy_seconds(case, metric, resamples, drawn):
    """Scaled up from `drawn` resamples. Whole entities are drawn, as Troth draws them."""
    truth, score = case.sample.truth, _peer_metric(metric)
    columns = [truth, case.model, case.reference]
    if METRICS[metric].at_threshold or metric == "macro_f1":
        columns[1:] = [v.argmax(axis=1) if v.ndim == 2 else (v >= 0.5) * 1 for v in columns[1:]]
    entities = case.sample.entities[-1] + 1
    tables = [column.reshape(entities, -1, *column.shape[1:]) for column in columns]

    def difference(chosen):
        truth, model, reference = (t[chosen].reshape(-1, *t.shape[2:]) for t in tables)
        return float(score(truth, model) - score(truth, reference))

    options = {"vectorized": False, "method": "percentile", "batch": 1, "rng": 0}
    start = time.perf_counter()
    stats.bootstrap((np.arange(entities),), difference, n_resamples=drawn, **options)
    # One more is allowed for SciPy's fixed costs, which favours it.
    return (time.perf_counter() - start) / (drawn + 1) * resamples
