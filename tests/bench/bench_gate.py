"""`troth gate compare` as a whole process, from 1,000 to 1,000,000 cases."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests.bench.figure import Figure, median_seconds

FLAGS = ["--baseline", "base.json", "--suite", "s", "--dataset-version", "1", "--no-record"]
POLICY = """
metrics:
  passed: {objective: maximize, tolerance: 0.05}
  seconds: {objective: minimize, tolerance: 0.5}
"""
# What a team writes when it has no gate: two CSV files, a join and a paired t-test.
SCRIPT = """
import pandas as pd
from scipy import stats
both = pd.read_csv("old.csv").merge(pd.read_csv("new.csv"), on="case")
for name in ("passed", "seconds"):
    old, new = both[name + "_x"], both[name + "_y"]
    print(stats.ttest_rel(old, new).confidence_interval(), both.case[new < old].tolist())
"""


def _prepare(folder, cases):
    draw = np.random.default_rng(cases)
    names = "suite/module_" + pl.Series(draw.permutation(cases)).cast(pl.String) + "::test_case"
    passed = draw.random(cases) < 0.8
    for name, flips in (("old.csv", 0), ("new.csv", 0.02)):
        outcome = (passed ^ (draw.random(cases) < flips)).astype(int)
        run = pl.DataFrame(
            {"case": names, "passed": outcome, "seconds": draw.lognormal(size=cases)}
        )
        run.sample(fraction=1, shuffle=True, seed=len(name) + int(flips * 100)).write_csv(
            folder / name
        )
    (folder / "policy.yaml").write_text(POLICY)
    (folder / "base.json").unlink(missing_ok=True)


def _process(folder, *arguments):
    """Its peak memory in MB."""
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL) as p:
        _, status, usage = os.wait4(p.pid, 0)
    assert status == 0, arguments
    return usage.ru_maxrss / 1024


def run():
    compare = ["-m", "troth", "gate", "compare", "new.csv", *FLAGS, "--policy", "policy.yaml"]
    compare += ["--json", "--comment", "comment.md"]
    seconds = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for cases in (1_000, 100_000, 1_000_000):
            _prepare(folder, cases)
            _process(folder, "-m", "troth", "gate", "bootstrap", "old.csv", *FLAGS)
            seconds[cases] = median_seconds(lambda: _process(folder, *compare))
            peer = median_seconds(lambda: _process(folder, "-c", SCRIPT))
            limit = 1 if cases == 1_000 else None
            yield Figure(f"compare, {cases:,} cases", seconds[cases], "s", at_most=limit)
            lead = 1 if cases < 1_000_000 else 2
            yield Figure("  against a pandas and SciPy script", peer / seconds[cases], "x", lead)
        yield Figure("peak memory, 1,000,000 cases", _process(folder, *compare), "MB")
        promote = ["-m", "troth", "gate", "promote", "new.csv", *FLAGS]
        took = median_seconds(lambda: _process(folder, *promote), repeat=1)
        yield Figure("promote, 1,000,000 cases", took, "s")
        # Now the baseline holds means as well as the last run, and the script still reads two runs.
        took = median_seconds(lambda: _process(folder, *compare))
        yield Figure("compare, 1,000,000 cases, after a promotion", took, "s")
        yield Figure("  against a pandas and SciPy script", peer / took, "x")
    growth = seconds[1_000_000] / seconds[100_000]
    yield Figure("time for ten times the cases", growth, "x", at_most=11)
