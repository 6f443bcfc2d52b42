"""What judging adds to the kernel, and what a user of `troth compare` waits for."""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import troth
from tests.bench.figure import Figure, median_seconds
from tests.unit.judging.building import churn, declared, judge, scorers, targets
from troth_reports.verdict.html import report_html
from troth_stats.analysis import analyse
from troth_stats.terms import Sample

POINT_ESTIMATES = """
import sys, pandas, sklearn.metrics
rows = pandas.read_csv(sys.argv[1])
print([sklearn.metrics.roc_auc_score(rows.truth, rows[name]) for name in ("new", "old")])
"""


def in_process(count):
    truth, good, weak = churn(count)
    rows, protocol = targets(truth), declared()
    sealed, repeat = scorers(rows, model=good, old=weak), 30 if count <= 1000 else 2

    def kernel():
        analysis = analyse(Sample("binary", truth), {"new": good, "old": weak}, ["auc"])
        analysis.compare("auc", "new", "old").interval()

    alone = median_seconds(kernel, repeat)
    for name, call in (
        ("measure and conclude", lambda: judge(protocol, rows, sealed)),
        ("troth.compare", lambda: troth.compare(truth, good, {"old": weak})),
    ):
        seconds = median_seconds(call, repeat)
        title, note = f"{name}, {count:,} rows", f"{1000 * seconds:.1f} ms in all"
        if count <= 1000:
            yield Figure(title, 1000 * (seconds - alone), "ms more than the kernel", note=note)
        else:
            yield Figure(title, seconds / alone, "x the kernel alone", at_most=1.5, note=note)


def command(count, folder):
    truth, good, weak = churn(count)
    path = Path(folder) / "scores.csv"
    pl.DataFrame({"truth": truth, "new": good, "old": weak}).write_csv(path)

    def seconds(*arguments):
        return median_seconds(
            lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        )

    columns = ["--truth", "truth", "--model", "new", "--against", "old"]
    ours, theirs = (
        seconds("-m", "troth", "compare", path, *columns),
        seconds("-c", POINT_ESTIMATES, path),
    )
    note = f"{ours:.2f} s with 2,000 resamples; the script gives no interval"
    return Figure(
        f"troth compare, {count:,} rows of CSV",
        ours / theirs,
        "x a pandas and scikit-learn script for the two AUCs",
        at_most=2,
        note=note,
    )


def run():
    for count in (1000, 100_000, 1_000_000):
        yield from in_process(count)
    with tempfile.TemporaryDirectory() as folder:
        yield from (command(count, folder) for count in (1000, 1_000_000))
    truth, good, weak = churn(1000)
    report = troth.compare(truth, good, {"old": weak}, ["auc", "brier", "f1"]).report
    yield Figure("an HTML report", 1000 * median_seconds(lambda: report_html(report)), "ms")
