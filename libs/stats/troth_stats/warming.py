"""Pays for compiling, or for loading compiled code, before the first real request."""

import numpy as np

from troth_stats.analysis import analyse
from troth_stats.kernel.weights import deal
from troth_stats.terms import IntervalMethod, Sample


def warm() -> None:
    """Run every compiled loop once. Each has a single signature, so nothing compiles later."""
    deal(np.empty(1, np.uint32), 0, 1)
    truth = np.arange(4) % 2
    for method in (IntervalMethod(resamples=1), IntervalMethod(resamples=1, block_length=2)):
        analyse(Sample("binary", truth), {"": truth}, ["auc", "accuracy", "brier"], method=method)
    weighted = Sample("binary", truth, weights=1.0 + truth)
    analyse(weighted, {"": truth}, ["auc", "accuracy", "lift@10pct"], method=method)
