"""Every command that works on data, in an order that tells one story, on inputs of any size."""

import contextlib
import io
import re
import shlex
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import troth
from tests.e2e.study import customers
from troth.cli.main import main

FILES = {
    "protocol.yaml": """
name: churn
provenance: fixture
labels: [{name: left, task: binary, classes: [No, Yes]}]
comparators: [current]
metrics: [auc, lift@10pct]
""",
    "retention.yaml": """
name: retention
provenance: fixture
labels: [{name: lapsed, task: binary, rule: {kind: absence, horizon_days: 30}}]
metrics: [auc]
arms: [recency]
banding_policy: {alert_budget: 10, bands: [{band: high, min_score: 0.8}, {band: low, min_score: 0}]}
""",
    "local.yaml": """
protocol: troth://generic/binary@1.0.0
table: local.csv
columns: {entity: customer, truth: left, model: good, reference: current}
release: {include_protocol: true}
outputs: {receipt: local-receipt.json}
""",
    "fixture.yaml": """
background: {entities: ENTITIES, days: 10, rates: {login: 1}}
plants: [{label: lapsed, entities: 5, sequence: [{type: goodbye, hours_before_cutoff: 1}]}]
""",
    "policy.yaml": "metrics: {accuracy: {objective: maximize, tolerance: 0.01}}",
    "scorer.py": """
import polars as pl

def score(features):
    return {"lapsed": features["feature:recency_days"].to_numpy()}

def detect(events):
    return events.group_by("entity").agg(score=1.0 * (pl.col("type") == "goodbye").any())
""",
}
GATE = "--baseline baseline.json --suite answers --dataset-version 1"
COLUMNS = "--truth left --model good --against current"
WINDOW = "--start 2026-01-01 --end 2026-06-30 --timezone UTC"
SCRIPT = f"""
compare local.csv {COLUMNS}
leaderboard local.csv --truth left --model good --model current
plan local.csv {COLUMNS} --effect 0.02
run local.yaml
gate bootstrap results.csv {GATE}
gate compare results.csv {GATE} --policy policy.yaml
gate promote better.csv {GATE}
gate rollback --baseline baseline.json
harness fixture.yaml --protocol retention.yaml --with scorer.py:detect
declare protocol.yaml
dataset add holdout.csv --entity customer --split split
dataset export holdout train.csv --split train
model add good --artifact-digest sha256:good
scores add scores.csv --model good --comparator current
scores add scores.csv --model good --comparator current --split validation
trial good
evaluate good
report good --html report.html --csv report.csv
receipt good --output receipt.json
receipt good --output receipt.zip --with-inputs
audit key show > ledger.key
verify receipt.json --key ledger.key
verify receipt.zip --key ledger.key
holdout record-look holdout --note Plotted
holdout history holdout
declare retention.yaml
snapshot add orders.csv --entity customer --time day --timezone UTC
dataset build orders --protocol retention {WINDOW} --test 0.3
dataset events orders past.parquet --split test
scores add recent.csv --dataset orders --model recent
evaluate recent
backtest recent
bundle add recent
slot activate production recent
backtest --slot production --full-book --with scorer.py:score
erase nobody
protocol withdraw retention --reason Superseded
protocol list
dataset list
model list
scores list
slot list
backtests
baselines list
audit events
audit timeline churn
audit lineage good
audit attempts
audit state
audit checkpoint
audit export ledger.jsonl
verify ledger.jsonl --key ledger.key
backup create backup
rebuild evaluation
""".strip().splitlines()


def write_inputs(size):
    """Into the working folder: tables of `size` rows, and `size` events."""
    for name, text in FILES.items():
        Path(name).write_text(text.replace("ENTITIES", str(max(size // 10, 50))))
    rng = np.random.default_rng(1)
    splits = rng.choice(["train", "validation", "test"], size, p=[0.2, 0.2, 0.6])
    rows = customers(size, keys=[f"c{n}" for n in range(size)]).with_columns(split=splits)
    rows.select("customer", "left", "split").write_csv("holdout.csv")
    rows.select("customer", "good", "current").write_csv("scores.csv")
    rows.with_columns(
        (pl.col("left") == "Yes").cast(int), ((-pl.col("good", "current")).exp() + 1).pow(-1)
    ).write_csv("local.csv")
    for name, bar in (("results.csv", 0), ("better.csv", -1)):
        rows.select(case="customer", accuracy=(pl.col("good") > bar).cast(int)).write_csv(name)
    pl.DataFrame(
        {"customer": rng.integers(0, size // 5, size), "day": rng.integers(0, 365, size)}
    ).with_columns(day=date(2026, 1, 1) + pl.duration(days="day")).write_csv("orders.csv")


def in_this_process(words):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            main(words)
        except SystemExit as ended:
            return ended.code, printed.getvalue()


def take(run, folder, script=SCRIPT):
    """Run each line through `run(words) -> (exit code, output)`, and yield it. `folder` is
    the stack's, and the environment names its URL and token."""
    for line in script:
        if "recent.csv" in line:
            with troth.Client() as client:
                test = client.rows("orders", "test")
            test.select("target", recent="feature:recency_days").write_csv("recent.csv")
        command, _, saved = line.partition(" > ")
        words = shlex.split(command) + ["--data", str(folder)] * line.startswith("rebuild")
        code, output = run(words)
        assert code in (0, 1, 4) if re.match("trial|evaluate|study show", line) else code == 0, (
            line,
            output,
        )
        if saved:
            Path(saved).write_text(output)
        yield line
