"""The paired AUC bootstrap for two scorers, against SciPy with scikit-learn, and rapidstats."""

from dataclasses import replace

import numpy as np
import rapidstats

from tests.bench.bootstraps import problem, scipy_seconds, troth_seconds
from tests.bench.figure import Figure, median_seconds
from troth_stats.warming import warm

RESAMPLES = 1000


def rapidstats_seconds(case, drawn):
    """It has no paired interval, so it does less: one interval for each scorer."""
    bootstrap = rapidstats.Bootstrap(iterations=drawn, method="percentile", seed=0)
    truth = case.sample.truth.astype(bool)

    def both():
        return [bootstrap.roc_auc(truth, scores) for scores in (case.model, case.reference)]

    return median_seconds(both, 1) / drawn * RESAMPLES


def run():
    warm()
    rapidstats_seconds(problem("binary", 1000), 10)
    for rows, by_scipy, by_rapidstats in ((100_000, 50, 200), (1_000_000, 6, 40)):
        for tied in (False, True):
            case = problem("binary", rows, tied)
            name = f"auc, {rows:,} rows, {'tied' if tied else 'continuous'} scores"
            ours = troth_seconds(case, ["auc"], RESAMPLES)
            yield Figure(name, ours, "s", note=f"two scorers, {RESAMPLES:,} resamples")
            weights = np.random.default_rng(0).lognormal(size=rows)
            uneven = replace(case, sample=replace(case.sample, weights=weights))
            weighted = troth_seconds(uneven, ["auc"], RESAMPLES)
            yield Figure("  with row weights, over without", weighted / ours, "x", at_most=3)
            peers = (
                ("SciPy", scipy_seconds(case, "auc", RESAMPLES, by_scipy), by_scipy, 400),
                ("rapidstats", rapidstats_seconds(case, by_rapidstats), by_rapidstats, 100),
            )
            for peer, theirs, drawn, target in peers:
                note = f"{theirs:.0f} s, scaled from {drawn} resamples"
                yield Figure(f"  against {peer}", theirs / ours, "x", at_least=target, note=note)
