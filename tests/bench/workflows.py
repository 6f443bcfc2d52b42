"""What the tour leaves out: criteria, weights, ranking, long tables, judges, studies and sources.

It runs after the tour, in its folder and on its stack.
"""

from pathlib import Path

import numpy as np
import polars as pl

import troth
from tests import tour
from tests.e2e.study import customers
from tests.tour import COLUMNS, WINDOW

SOURCES = {"TROTH_SOURCES": '{"default": ["s3://lake/"]}'}
SAMPLES, RESULTS = 2, 20
"""Rows for each case of a model in a long table, and for each query."""

BINARY = "provenance: fixture\nlabels: [{name: left, task: binary, classes: [No, Yes]}]"
MEASURE = "provenance: fixture\nlabels: [{name: solved, task: measure, objective: maximize}]"
FILES = {
    "criteria.yaml": f"""
name: criteria
{BINARY}
comparators: [current]
weight: spend
criteria:
  - {{metric: auc, margin: 0.005}}
  - {{metric: auc, each: region, margin: -0.05}}
  - {{metric: auc, where: {{region: north}}, at_least: 0.7}}
  - {{metric: auc, gap: region, at_most: 0.3}}
""",
    "support.yaml": f"""
name: support
{MEASURE}
order: before_answers
holdout_id: support
comparators: [current]
metrics: [mean, pass@2]
looks: 2
""",
    "judged.yaml": f"""
name: judged
{MEASURE}
holdout_id: judged
comparators: [old]
metrics: [mean]
human_check: {{units: 200}}
""",
    "challenger.yaml": """
name: challenger
provenance: fixture
order: before_outcomes
labels: [{name: gone, task: binary, classes: [No, Yes], maturation_days: 0}]
comparators: [current]
metrics: [auc]
sequential: {max_units: SIZE, looks: 5}
""",
    "renewal.yaml": tour.FILES["retention.yaml"].replace("retention", "renewal"),
    "passes.yaml": "metrics: {pass@2: {objective: maximize, tolerance: 0.01}}",
}
LONG = "--by model --case case --value score"
GATE = "--baseline passes.json --suite support --dataset-version 1"


def write_inputs(size, lake):
    for name, text in FILES.items():
        Path(name).write_text(text.replace("SIZE", str(size)))
    rng = np.random.default_rng(2)
    rows = customers(size, 2, keys=[f"w{n}" for n in range(size)]).with_columns(
        spend=rng.uniform(1, 5, size).round(2),
        region=rng.choice(["north", "south", "east", "west"], size),
    )
    rows.write_csv("regions.csv")
    lake.objects["lake/regions.csv"] = Path("regions.csv").read_bytes()
    lake.objects["lake/visits/1.csv"] = Path("orders.csv").read_bytes() + b"0,2026-01-02\n"

    grade = rng.integers(0, 4, size)
    pl.DataFrame({"query": np.arange(size) // RESULTS, "grade": grade}).with_columns(
        new=grade + rng.normal(0, 0.3, size), old=rng.normal(0, 1, size)
    ).write_csv("search.csv")

    numbers = pl.Series(np.arange(size // (3 * SAMPLES)).repeat(SAMPLES))
    cases = pl.DataFrame({"case": "q" + numbers.cast(pl.String)})
    runs = [
        cases.with_columns(model=pl.lit(model), score=(rng.random(len(cases)) < share) * 1)
        for model, share in (("current", 0.4), ("large", 0.8), ("small", 0.75))
    ]
    pl.concat(runs).write_csv("runs.csv")
    runs[0].write_csv("suite.csv")

    judged = rows.select(case="j" + pl.col("customer")).with_columns(
        new=rng.normal(1, 1, size).round(3), old=rng.normal(0, 1, size).round(3)
    )
    marked = pl.int_range(pl.len()) % (size // 200) == 0
    marks = {f"on_{it}": pl.when(marked).then(pl.col(it).round()) for it in ("new", "old")}
    judged.with_columns(**marks).write_csv("judged.csv")

    live = customers(size, 3, keys=[f"s{n}" for n in range(size)])
    # The two scorers are equally good, so that the study takes every look.
    live = live.with_columns(shadow=pl.col("current") + rng.normal(0, 0.001, size))
    for day, batch in enumerate(live.iter_slices(size // 2)):
        batch.select("customer", "shadow", "current").write_csv(f"day{day}.csv")
    live.select("customer", gone="left").write_csv("outcomes.csv")
    rows.select(entity="customer").head(size // 100).write_csv("leavers.csv")


def script():
    """Each line, once its inputs are there."""
    yield f"compare regions.csv {COLUMNS} --weight spend"
    yield f"compare regions.csv --protocol criteria.yaml {COLUMNS} --entity customer"
    ranking = "--truth grade --entity query --metric ndcg@10,mrr"
    yield f"compare search.csv {ranking} --model new --against old"
    yield f"compare runs.csv {LONG} --metric pass@2 --model large --against current"
    human = "--human new=on_new --human old=on_old"
    yield f"compare judged.csv {human} --model new --against old --objective maximize"
    yield f"leaderboard runs.csv {LONG} --objective maximize --html board.html"
    yield "plan --sequential --looks 10 --effect 0.05 --discordant-share 0.2"
    yield f"gate bootstrap runs.csv {LONG} --model current --metric pass@2 {GATE}"
    yield f"gate compare runs.csv {LONG} --model large --policy passes.yaml {GATE}"

    yield "declare criteria.yaml"
    yield "dataset add s3://lake/regions.csv --entity customer --protocol criteria"
    scorers = "--model weighed=good --comparator current"
    yield f"scores add s3://lake/regions.csv --dataset regions {scorers}"
    yield "evaluate weighed --protocol criteria"

    yield "declare support.yaml --suite suite.csv --value score"
    yield f"scores add runs.csv {LONG} --dataset support --model large --model small"
    yield "evaluate large small --protocol support"

    yield "declare judged.yaml"
    yield "dataset add judged.csv --entity case --protocol judged"
    yield "scores add judged.csv --dataset judged --model new --comparator old"
    yield "marks draw drawn.csv --model new --protocol judged"
    drawn = pl.read_csv("drawn.csv").select(pl.first().alias("case"))
    marks = pl.read_csv("judged.csv", columns=["case", "new", "old"]).join(drawn, "case")
    marks.with_columns(pl.col("new", "old").round()).write_csv("marks.csv")
    yield "marks add marks.csv --model new --protocol judged"
    yield "evaluate new --protocol judged"

    yield "declare challenger.yaml"
    yield "study start march --protocol challenger --model shadow"
    yield "study predict march day0.csv --entity customer"
    yield "study predict march day1.csv"
    yield "study outcomes march outcomes.csv --entity customer"
    yield "study show march --wait"
    yield "receipt shadow --output study.zip --with-inputs"
    yield "verify study.zip --key ledger.key"
    yield "study start april --protocol challenger --model other"
    yield "study stop april --reason Superseded"
    yield "study list"

    yield "snapshot add s3://lake/visits/ --entity customer --time day --timezone UTC"
    yield "declare renewal.yaml"
    yield f"dataset build visits --protocol renewal {WINDOW} --test 0.3"
    yield "model add stepped --dataset visits"
    yield "score --model stepped --with scorer.py:score"
    with troth.Client() as client:
        # It waits for scores that never come.
        job = client.backtest(
            bundle=client.add_bundle("stepped"), engine="full_book_out_of_time", wait=False
        )
    yield f"cancel {job.backtest_id}"

    yield "project add fraud"
    yield "project list"
    yield "erase --file leavers.csv"
    yield "gc --yes"
