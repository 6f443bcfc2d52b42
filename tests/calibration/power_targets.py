"""The power that method 2 must have, beside release 0.1.0's, which is method 1."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import binom

from tests.calibration.worlds import Regression
from tests.shared_data import ROOT
from troth_stats.analysis import analyse
from troth_stats.terms import IntervalMethod, Sample

METHODS = IntervalMethod(), IntervalMethod(version=1)


class Target(NamedTuple):
    name: str
    least: float
    found: float
    before: float

    @property
    def is_met(self):
        return self.found >= self.least


def power_targets(results):
    name = "Passes, for a model that fixes a tenth of 50 cases and breaks none"
    yield Target(name, 0.70, *(fixes_a_tenth(method) for method in METHODS))
    name = "Passes of `r2` at margin 0, as a share of `rmse`'s, on 50 units"
    yield Target(name, 1.0, *(r2_beside_rmse(method) for method in METHODS))
    if (path := ROOT / "asah" / "asah.csv").exists():
        name = "Seeds on which wfns beats s100b in the aSAH data"
        yield Target(name, 0.95, *(wfns_wins(pl.read_csv(path), method) for method in METHODS))
    gains = [
        cell.gain
        for scenario, cells in results
        for cell in cells
        if cell.metric == "auc" and cell.question in ("zero", "positive", "negative")
        if 50 <= scenario.entities <= 500 and getattr(scenario.world, "sizes", None) == 1
        if cell.gain is not None
    ]
    name = f"Points of power gained for `auc`, on average over {len(gains)} cells of 50 to 500 rows"
    yield Target(name, 0.03, float(np.mean(gains)), 0.0)


def _passes(analysis, metric, model, reference):
    return analysis.compare(metric, model, reference).interval()[0] > 0


def fixes_a_tenth(method):
    """Each number of fixes is weighed by its probability."""
    scorers = {str(fixes): np.arange(50) < 20 + fixes for fixes in range(31)}
    analysis = analyse(Sample("measure", np.zeros(50)), scorers, ["mean"], method=method)
    passed = [fixes for fixes in range(31) if _passes(analysis, "mean", str(fixes), "0")]
    return float(binom.pmf(passed, 50, 0.1).sum())


def r2_beside_rmse(method, trials=500):
    rng, passes = np.random.default_rng(0), np.zeros(2)
    for seed in range(trials):
        analysis = analyse(*Regression("normal")(rng, 50), ["r2", "rmse"], method=method, seed=seed)
        passes += [_passes(analysis, metric, "model", "weaker") for metric in ("r2", "rmse")]
    return float(passes[0] / passes[1])


def wfns_wins(table, method, seeds=500):
    sample = Sample("binary", (table["outcome"] == "Poor").to_numpy())
    scorers = {name: table[name].to_numpy() for name in ("wfns", "s100b")}
    analyses = (analyse(sample, scorers, ["auc"], method=method, seed=s) for s in range(seeds))
    return sum(_passes(analysis, "auc", "wfns", "s100b") for analysis in analyses) / seeds
