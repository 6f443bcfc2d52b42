"""Every metric's bootstrap against SciPy with scikit-learn, and how time and memory grow."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

from tests.bench.bootstraps import problem, scipy_seconds, troth_seconds
from tests.bench.figure import Figure
from troth_metrics.catalog import METRICS
from troth_stats.warming import warm

RESAMPLES = 2000
RANKING = ["auc", *(name for name, metric in METRICS.items() if metric.is_decision)]
SHAPES = {"continuous": (False, 1), "tied, 10 rows an entity": (True, 10)}
NOT_IN_SCIKIT_LEARN = {"mean", "bias", "wape", "mase", "quantile@{level}"}
SIZES = (1000, 10_000, 100_000, 1_000_000, 10_000_000)


def against_scipy(rows, shape, drawn):
    for task in ("binary", "multiclass", "regression", "measure"):
        case = problem(task, rows, *SHAPES[shape])
        for metric in (name for name, entry in METRICS.items() if task in entry.tasks):
            if rows > 100_000 and metric in RANKING[2:]:
                continue  # They share the first one's code, here and in the peer.
            if METRICS[metric].template == "pass@{k}":
                continue  # Its bootstrap is that of a mean.
            ours = troth_seconds(case, [metric], RESAMPLES, 3 if rows <= 100_000 else 1)
            theirs = scipy_seconds(case, metric, RESAMPLES, drawn)
            note = f"{ours:.3f} s against {theirs:.1f} s, scaled from {drawn} resamples"
            name = f"{task} {metric}, {rows:,} rows, {shape}"
            if METRICS[metric].template in NOT_IN_SCIKIT_LEARN:  # So no target applies.
                yield Figure(name, theirs / ours, "x", note=f"{note} of plain NumPy")
            else:
                yield Figure(name, theirs / ours, "x", at_least=100, note=note)


def ranking_together():
    for rows in (100_000, 1_000_000):
        for tied, rows_each in ((False, 1), (True, 1), (False, 10), (True, 10)):
            case = problem("binary", rows, tied, rows_each)
            alone, together = (troth_seconds(case, m, RESAMPLES, 2) for m in (["auc"], RANKING))
            name = f"ten ranking metrics over auc, {rows:,} rows, {rows_each} an entity"
            yield Figure(name + ", tied" * tied, together / alone, "x", at_most=1.5)


def seconds_by_size(shape):
    """Run in a process of its own, so that the peak memory is this work's."""
    warm()
    seconds = [
        troth_seconds(
            problem("binary", rows, *SHAPES[shape]), RANKING, RESAMPLES, 1 if rows > 10**6 else 2
        )
        for rows in SIZES
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def growth(shape):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, gigabytes = pool.submit(seconds_by_size, shape).result()
    for rows, (fewer, more) in zip(SIZES[1:], pairwise(seconds), strict=True):
        name = f"ten ranking metrics, {rows:,} rows over a tenth as many, {shape}"
        yield Figure(
            name, more / fewer, "x", at_most=20, note=f"{more:.3f} s against {fewer:.3f} s"
        )
    yield Figure(f"peak memory at {SIZES[-1]:,} rows, {shape}", gigabytes, "GB", at_most=4)


def run():
    warm()
    for shape in SHAPES:
        yield from growth(shape)
    yield from ranking_together()
    for shape in SHAPES:
        yield from against_scipy(100_000, shape, 10)
    yield from against_scipy(1_000_000, "continuous", 2)
