"""The reader against pandas."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from tests.bench.figure import Figure, median_seconds
from troth_contracts.columns import DatasetColumns, ScoreColumns
from troth_contracts.labels import Label
from troth_tables.alignment import check_scores
from troth_tables.bind.datasets import bind_dataset
from troth_tables.bind.scores import bind_scores
from troth_tables.fingerprints import table_fingerprint
from troth_tables.overlap.sketch import sketch
from troth_tables.read.reader import read_table
from troth_tables.storage import to_parquet

KEY = b"a key for the benchmark alone"
LABELS = {"y": Label(name="churn", task="binary", classes=("stay", "churn"))}


def write_files(folder, rows):
    rng = np.random.default_rng(rows)
    ids = ("customer-" + pl.Series(rng.permutation(rows)).cast(pl.String)).alias("id")
    truth = pl.Series(["stay", "churn"]).gather((rng.random(rows) < 0.2).astype(np.uint32))
    pl.DataFrame({"id": ids, "y": truth}).write_csv(folder / "truth.csv")
    pl.DataFrame({"id": ids.shuffle(1), "p": rng.random(rows)}).write_csv(folder / "scores.csv")


def seal(folder):
    """All that the registry does to a dataset and one score file."""
    columns = DatasetColumns(entity="id", labels={"y": "y"})
    dataset = bind_dataset(read_table(folder / "truth.csv"), columns, LABELS)
    table_fingerprint(dataset), to_parquet(dataset), sketch(dataset, KEY).to_bytes()
    columns = ScoreColumns(entity="id", labels={"y": "p"})
    scores = bind_scores(read_table(folder / "scores.csv"), columns, LABELS)
    check_scores(dataset, scores), table_fingerprint(scores), to_parquet(scores)


def join_with_pandas(folder):
    """Less work than `seal`: nothing is fingerprinted, sketched or stored."""
    truth, scores = (
        pd.read_csv(folder / name, dtype={"id": str}, keep_default_na=False)
        for name in ("truth.csv", "scores.csv")
    )
    truth.merge(scores, on="id", validate="1:1").sort_values("id")


def in_own_process(step, folder, rows):
    """Seconds and peak gigabytes."""
    command = [sys.executable, "-m", __name__, step, str(folder), str(rows)]
    return map(float, subprocess.check_output(command, text=True).split())


def reading():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows, repeat in ((1000, 20), (1_000_000, 2)):
            write_files(folder, rows)
            read = median_seconds(lambda: read_table(folder / "scores.csv"), repeat)
            ours = median_seconds(lambda: seal(folder), repeat)
            peer = median_seconds(lambda: join_with_pandas(folder), repeat)
            yield Figure(f"read {rows:,} rows of CSV", read * 1000, "ms")
            yield Figure(
                f"read, bind and seal a dataset and scores of {rows:,} rows",
                ours / peer,
                "x pandas' read, join and sort",
                at_most=1 if rows > 1000 else None,
                note=f"{ours * 1000:,.0f} ms",
            )
        list(in_own_process("write", folder, 10_000_000))
        seconds, peak = in_own_process("seal", folder, 0)
        yield Figure("10,000,000 rows", seconds / ours, "x the time of 1,000,000", at_most=20)
        yield Figure("10,000,000 rows, peak memory", peak, "GB", at_most=4)


def run():
    yield from reading()


if __name__ == "__main__":
    step, folder, rows = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    steps = {"write": lambda: write_files(folder, rows), "seal": lambda: seal(folder)}
    seconds = median_seconds(steps[step], 1)
    status = Path("/proc/self/status").read_text()
    print(seconds, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9)
