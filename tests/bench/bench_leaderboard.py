"""`troth.leaderboard` against evalstats on one table, and on a large one."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import troth
from tests.bench.figure import Figure, median_seconds

LAYOUT = {"by": "model", "case": "item", "value": "score", "objective": "maximize"}


def long_table(models, cases, *, passes=True):
    draw = np.random.default_rng(models)
    skills = np.linspace(0, 1, models)[:, None]
    values = skills + draw.normal(size=cases) + draw.normal(size=(models, cases))
    return pd.DataFrame(
        {
            "model": np.repeat([f"model-{n}" for n in range(models)], cases),
            "item": np.tile([f"case-{n}" for n in range(cases)], models),
            "score": (1.0 * (values > 0) if passes else values).ravel(),
        }
    )


def peer(table):
    import evalstats

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return evalstats.compare(evalstats.load_from(table), factors="model")


def run():
    peer(long_table(3, 50))
    troth.leaderboard(long_table(3, 50), **LAYOUT)
    table = long_table(20, 2000)
    ours = median_seconds(partial(troth.leaderboard, table, **LAYOUT))
    theirs = median_seconds(partial(peer, table), repeat=1)
    note = f"{ours:.3f} s against {theirs:.1f} s"
    yield Figure("20 models on 2,000 cases", theirs / ours, "x evalstats", at_least=100, note=note)
    for kind, passes in (("passes", True), ("real numbers", False)):
        table = long_table(100, 10_000, passes=passes)
        seconds = median_seconds(partial(troth.leaderboard, table, **LAYOUT))
        yield Figure(f"100 models on 10,000 cases, {kind}", seconds, "s")
    with tempfile.TemporaryDirectory() as folder:
        long_table(100, 10_000).to_csv(Path(folder, "runs.csv"), index=False)
        options = [word for name, it in LAYOUT.items() for word in (f"--{name}", it)]
        command = [sys.executable, "-m", "troth", "leaderboard", "runs.csv", *options]
        whole = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        yield Figure("The passes, as a command on a CSV file", median_seconds(whole), "s")
