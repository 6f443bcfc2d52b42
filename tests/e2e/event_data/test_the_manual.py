"""The walk-throughs in the manual, run as they are written. The events are CDNOW's."""

import re
import runpy
import shlex
import shutil
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import troth
from tests.shared_data import shared
from tests.stack import running_stack

DOCS = Path(__file__).parents[3] / "docs"
BLOCK = re.compile(r"(?:as\s+`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """CDNOW in three partitions. The package's stack would cut it into hundreds."""
    environment = {"TROTH_PARTITION_ROWS": "25000"}
    with running_stack(tmp_path_factory.mktemp("manual"), environment) as stack:
        yield stack


def part_of(page, section):
    text = (DOCS / page).read_text()
    return text.partition(f"## {section}\n")[2].partition("\n## ")[0] if section else text


def quoted_in(section):
    """What the manual says that a backtest prints."""
    return " ".join(re.findall(r"^> (.*)", part_of("backtests.md", section), re.MULTILINE))


def follow(page, cli, monkeypatch, section=""):
    """Saves each file and runs each command. Gives what each command printed."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    printed = {}
    for name, language, text in BLOCK.findall(part_of(page, section)):
        if name:
            Path(name).write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line)
            with threadpool_limits(1):
                printed[line] = (
                    cli(*arguments).out if program == "troth" else runpy.run_path(*arguments)
                )
    return printed


def test_the_harness_page(cli, monkeypatch):
    (said,) = follow("harness.md", cli, monkeypatch).values()
    assert "Alerted: 10 of 10 planted entities, and 0 in the control" in said


def test_cdnow_from_events_to_lead_times(cli, monkeypatch):
    shutil.copyfile(shared("cdnow/cdnow_events.csv"), "orders.csv")
    orders = pl.read_csv("orders.csv", schema_overrides={"customer_id": pl.String, "date": pl.Date})
    days = orders.group_by("customer_id", "date").agg(pl.sum("dollar_value")).sort(pl.all())
    spent = pl.col("dollar_value").cum_sum().over("customer_id")
    days.select("customer_id", as_of="date", repeat=spent, churn=-spent).write_csv("current.csv")

    printed = follow("backtests.md", cli, monkeypatch, "Walk-through: churn")

    assert "69,659 events of 23,570 entities" in "".join(map(str, printed.values()))
    assert printed["troth evaluate boosted"].startswith("May ship")
    assert "<svg" in Path("lead-times.html").read_text()
    with troth.Client() as client:
        report = client.evaluation("boosted").report
        full_book, by_model = (
            client.backtest_by_id(job.backtest_id).report
            for job in client.backtests(dataset_id=client.dataset("orders").dataset_id)
        )
        graded = client.rows("orders", "test", outcomes=True)
        ids = {name: client.label(name).label_id for name in ("churn", "repeat")}

    graded = graded.with_columns(customer_id="entity", day=pl.col("anchor").dt.date())
    ahead = (pl.col("date") - pl.col("day")).dt.total_days()
    firsts = pl.date_range(date(1997, 4, 1), date(1997, 12, 1), "1mo", eager=True).to_frame("day")
    truth = (
        days.filter(pl.col("customer_id").is_in(graded["entity"].implode()))
        .join(firsts, how="cross")
        .group_by("customer_id", "day")
        .agg(
            active=ahead.is_between(-179, 0).any(),
            churn=~ahead.is_between(1, 90).any(),
            repeat=ahead.is_between(1, 30).any(),
        )
        .filter("active")
    )
    assert truth.height == graded.height
    graded = graded.join(truth, on=["customer_id", "day"]).join(
        pl.read_csv("scores.csv"), on="target", suffix="_score"
    )
    assert len(report.verdict.criteria) == 8
    for name, label_id in ids.items():
        assert (graded[f"label:{label_id}"].cast(int) == graded[name].cast(int)).all()
        auc = roc_auc_score(graded[name], graded[f"{name}_score"])
        assert 0.68 < auc < 0.86, "as good as honest features allow, and no better"
        found = {c.model for c in report.verdict.criteria if c.label == label_id}
        assert list(found) == [pytest.approx(auc, abs=1e-12)]

    said = " ".join(printed["troth backtest boosted --html lead-times.html"].split())
    figure = re.compile(r"\d[\d.,]*")  # Another release of scikit-learn may move the last digit.
    assert figure.sub("N", quoted_in("Walk-through: churn")) in figure.sub("N", said)
    assert full_book.n_entities + full_book.n_left_out == 23_570
    assert [f"{cutoff:%m-%d}" for cutoff in full_book.cutoffs] == [
        "01-01",
        "02-01",
        "03-01",
        "04-01",
    ]
    for backtest in (by_model, full_book):
        for label in backtest.labels:
            scorers = {each.scorer: each for each in label.scorers if each.status == "graded"}
            assert len(scorers) == 7 + ("silence" in scorers) == 7 + (label.name == "churn")
            assert scorers["random"].warning_days_gained.shown
            assert not scorers["perfect"].warning_days_gained.shown


def test_machines_in_cycles(cli, monkeypatch):
    section = "Walk-through: machines and cycles"
    *_, by_budget, by_threshold = follow("backtests.md", cli, monkeypatch, section).values()
    assert " ".join(by_budget.split()).startswith(quoted_in(section))
    assert "at 225 cutoffs from cycle 0 to cycle 224" in by_budget
    assert "Alerting at its threshold, wear gave" in by_threshold
    assert not re.search("days|1970", by_budget + by_threshold)
