"""Today's Troth against release 0.1.0, in the same run. OLD_RELEASE names an installed checkout."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import polars as pl

from tests.bench.figure import Figure
from tests.e2e.study import customers
from tests.old_release import old_python
from tests.stack import plain_environment

RUNS = 5
COMPARE = ["--truth", "left", "--model", "good", "--against", "current", "--entity", "customer"]


def seconds(python, folder, file):
    """By the clock and of CPU, for the whole process."""
    command, start = [python, "-m", "troth", "compare", file, *COMPARE], time.perf_counter()
    options = {"cwd": folder, "env": plain_environment(), "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def compare(old, folder):
    rows = customers(1_000_000).sample(fraction=1, shuffle=True, seed=0)
    numbered = rows.with_columns(left=(pl.col("left") == "Yes").cast(pl.Int8))
    rows.write_csv(folder / "words.csv")
    numbered.write_csv(folder / "numbers.csv")
    numbered.cast({pl.Float64: pl.Float32}).write_parquet(folder / "narrow.parquet")
    for file, what, target in (
        ("words.csv", "CSV with outcomes of Yes and No", 0.5),
        ("numbers.csv", "CSV with outcomes of 1 and 0", 0.5),
        ("narrow.parquet", "float32 Parquet", 1),
    ):
        # The releases take turns, and the first turn only fills their caches.
        turns = [
            [seconds(it, folder, file) for it in (sys.executable, old)] for _ in range(RUNS + 1)
        ]
        (ours, our_cpu), (theirs, their_cpu) = (
            map(median, zip(*runs[1:], strict=True)) for runs in zip(*turns, strict=True)
        )
        note = f"{ours:.2f} s against {theirs:.2f} s; CPU {our_cpu:.2f} s against {their_cpu:.2f} s"
        name = f"troth compare, 1,000,000 rows of {what}"
        yield Figure(name, ours / theirs, "x 0.1.0", at_most=target, note=note)


def small_evaluations(old, folder):
    def cpu_seconds(python):
        command = [python, "-P", Path(__file__).with_name("small_evaluations.py"), "21"]
        return median(
            json.loads(subprocess.check_output(command, cwd=folder, env=plain_environment()))
        )

    ours, theirs = cpu_seconds(sys.executable), cpu_seconds(old)
    note = f"{1000 * ours:.0f} ms against {1000 * theirs:.0f} ms, in all of the stack's processes"
    yield Figure(
        "CPU for one 1,000-row evaluation", ours / theirs, "x 0.1.0", at_most=0.5, note=note
    )


def run():
    old = old_python()
    # An installed release has its bytecode, and a checkout's may be missing or stale.
    for folder in ("contracts", "libs", "services"):
        compileall.compile_dir(Path(__file__).parents[2] / folder, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        yield from compare(old, Path(name))
        yield from small_evaluations(old, Path(name))
