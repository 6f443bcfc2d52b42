"""The walk-throughs in the manual, run as they are written. The events are CDNOW's."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import troth
from tests.shared_data import shared

DOCS = Path(__file__).parents[3] / "docs"
BLOCK = re.compile(r"(?:as\s+`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(page, cli, monkeypatch):
    """Saves each file and runs each command. Gives what each command printed."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    printed = {}
    for name, language, text in BLOCK.findall((DOCS / page).read_text()):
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

    printed = follow("backtests.md", cli, monkeypatch)

    assert "69,659 events of 23,570 entities" in "".join(map(str, printed.values()))
    assert printed["troth evaluate boosted"].startswith("Pass (confirmatory)")
    assert "<svg" in Path("lead-times.html").read_text()
    with troth.Client() as client:
        report = client.evaluation("boosted").report
        full_book, by_slot, by_model = (
            client.backtest_by_id(job.backtest_id).report
            for job in client.backtests(dataset_id=client.dataset("orders").dataset_id)
        )
        graded = client.rows("orders", "test", outcomes=True)
        ids = {name: client.label(name).label_id for name in ("churn", "repeat")}

    gap = (pl.col("date").shift(-1).over("customer_id") - pl.col("date")).dt.total_days()
    truth = days.with_columns(churn=(gap > 90).fill_null(True), repeat=(gap <= 30).fill_null(False))
    graded = graded.with_columns(customer_id="entity", date=pl.col("anchor").dt.date())
    graded = graded.join(truth, on=["customer_id", "date"]).join(
        pl.read_csv("scores.csv"), on="target", suffix="_score"
    )
    assert len(report.verdict.criteria) == 8
    for name, label_id in ids.items():
        assert (graded[f"label:{label_id}"].cast(int) == graded[name].cast(int)).all()
        auc = roc_auc_score(graded[name], graded[f"{name}_score"])
        assert 0.68 < auc < 0.8, "as good as honest features allow, and no better"
        found = {c.model for c in report.verdict.criteria if c.label == label_id}
        assert list(found) == [pytest.approx(auc, abs=1e-12)]

    assert by_slot.labels == by_model.labels
    assert (by_slot.slot, by_model.slot) == ("production", None)
    assert full_book.n_entities == by_model.n_entities == graded["entity"].n_unique()
    assert full_book.n_entities + full_book.n_left_out == 23_570
    for backtest in (by_model, full_book):
        (repeat,) = (label for label in backtest.labels if label.name == "repeat")
        assert [each.status for each in repeat.scorers] == ["graded"] * 6
        assert repeat.scorers[-1].scorer == "random"
        assert repeat.scorers[-1].model_minus_reference[0].ci[0] > 0
