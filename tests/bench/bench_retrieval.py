"""The ranking task's metrics against ranx, from a table of scores to a paired test."""

import tempfile
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd

import troth
from tests.bench.figure import Figure, median_seconds
from troth_stats.analysis import analyse
from troth_stats.terms import IntervalMethod, Sample
from troth_stats.warming import warm

METRICS = ["map", "mrr", "ndcg@10", "recall@10"]
RESAMPLES = 2000
SHAPES = ((100, 100), (1000, 100), (10_000, 100), (1000, 1000))
"""Queries, and the items of each."""


def searches(queries, items):
    draw, rows = np.random.default_rng(queries), np.arange(queries * items)
    grade = draw.choice(4, len(rows), p=[0.9, 0.05, 0.03, 0.02])
    grade[::items] = 1
    keys = {"query": rows // items, "item": rows % items}
    return pd.DataFrame(
        {
            **{name: pd.Series(key.astype(str), dtype=object) for name, key in keys.items()},
            "grade": grade,
            "new": grade + draw.normal(size=len(rows)),
            "old": grade + 1.2 * draw.normal(size=len(rows)),
        }
    )


def against_ranx(ranx, queries, items):
    table, shape = searches(queries, items), f"{queries:,} queries of {items:,} items"

    def loaded():
        qrels = ranx.Qrels.from_df(table[table.grade > 0], "query", "item", "grade")
        return qrels, [ranx.Run.from_df(table, "query", "item", it, it) for it in ("new", "old")]

    def theirs():
        return ranx.compare(*loaded(), METRICS, stat_test="fisher", n_permutations=RESAMPLES)

    def ours():
        return troth.compare(table.grade, table.new, table[["old"]], METRICS, table["query"])

    expected = theirs().results["new"]
    assert all(abs(c.model - expected[c.metric]) < 1e-12 for c in ours().criteria)
    mine, peer = median_seconds(ours, 3), median_seconds(theirs, 2)
    note = f"{mine:.3f} s against {peer:.3f} s"
    yield Figure(f"four metrics, tested, {shape}", peer / mine, "x", at_least=2, note=note)

    qrels, (run, _) = loaded()
    sample = Sample("ranking", table.grade.to_numpy(), np.arange(len(table)) // items)
    scores, no_interval = {"new": table.new.to_numpy()}, IntervalMethod(resamples=0)
    mine = median_seconds(lambda: analyse(sample, scores, METRICS, method=no_interval), 3)
    peer = median_seconds(lambda: ranx.evaluate(qrels, run, METRICS), 3)
    note = f"{mine:.3f} s against {peer:.3f} s, for which ranx has loaded and sorted the run"
    yield Figure(f"four metrics, values alone, {shape}", peer / mine, "x", note=note)


def run():
    warm()
    # Importing ranx makes folders, which would otherwise be in the home folder.
    with tempfile.TemporaryDirectory() as home, patch.dict("os.environ", IR_DATASETS_HOME=home):
        import ranx
    with warnings.catch_warnings(action="ignore"):
        for shape in SHAPES:
            yield from against_ranx(ranx, *shape)
