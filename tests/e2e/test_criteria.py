"""Criteria from a declaration to a receipt, and to a saved report."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

import troth
from tests.e2e.study import Study, customers, refused, unique

FAIR = [
    {"metric": "auc", "each": "age", "at_least": 0.6},
    {"metric": "auc", "gap": "age", "at_most": 0.2},
]


def aged(seed):
    rows = customers(600, seed).with_columns(age=np.where(np.arange(600) % 6, "under 60", "60+"))
    old = pl.col("age") == "60+"
    return rows.with_columns(broken=pl.when(old).then(1.2 - pl.col("current")).otherwise("good"))


def test_a_definitions_rule_fails_a_model_that_is_broken_for_over_60s(client, tmp_path):
    rules = {
        "id": f"example/{unique('bank')}",
        "version": "1.0.0",
        "task": "binary",
        "classes": ["No", "Yes"],
        "primary_metric": "auc",
        "method": {"resamples": 400},
        "slices": {"optional": ["age"]},
        "quality": [{"kind": "worst_slice", "slice": "age", "at_least": 0.6}],
    }
    study, rows = Study(client, definition=rules).declare(), aged(1701)
    study.add(rows, protocol=study.protocol)
    model = study.seal(rows, "broken")
    assert len(client.check(model, study.protocol).smallest_gains) == 3
    evaluation = client.evaluate(model, study.protocol)
    judged = {c.slice: c.result for c in evaluation.report.verdict.criteria}
    assert judged == {None: "pass", "age = 60+": "fail", "age = under 60": "pass"}
    (issued,) = client.verdicts(model=model)
    assert (issued.overall, issued.confirmatory, issued.undecided_rules) == ("fail", True, 0)
    client.receipt(evaluation, tmp_path / "receipt", with_inputs=True)
    assert troth.verify(tmp_path / "receipt", key=client.ledger_keys()).ok


def test_bars_pass_with_no_comparator_and_the_figures_are_those_of_compare(client):
    study = Study(client, metrics=[], comparators=[], criteria=FAIR, seed=3).declare()
    study.add(rows := aged(1702), protocol=study.protocol)
    model = client.add_model(unique("model"), study.dataset)
    client.add_scores(rows, model, column="good")
    verdict = client.evaluate(model, study.protocol).report.verdict
    assert (verdict.overall, verdict.confirmatory) == ("pass", True)
    local = troth.compare(rows, "good", entities="customer", outcomes="left", protocol=study.terms)
    assert [c.ci for c in local.criteria] == [c.ci for c in verdict.criteria]


def test_a_dataset_without_the_slice_is_stopped_and_then_spends_no_look(client):
    study = Study(client, metrics=[], criteria=FAIR).declare()
    study.add(rows := aged(1703))
    model = study.seal(rows)
    with refused("would_waste_holdout") as caught:
        client.evaluate(model, study.protocol)
    assert "no slice 'age'" in caught.value.detail
    verdict = study.evaluate(model)
    assert {c.reason for c in verdict.criteria} == {"slice_not_in_dataset"}
    assert (verdict.overall, verdict.spent_no_look) == ("incomplete", True)


def test_files_are_saved_although_the_pipe_is_closed_and_never_silently_left_out(
    client, cli, monkeypatch
):
    study = Study(client).declare()
    study.judge(customers())
    assert "--no-wait" in cli("evaluate", study.model.name, "--no-wait", "--html=r", expect=2).err
    elsewhere = Study(client).declare().add(customers(50))
    with refused("name_unknown") as caught:
        client.model(study.model.name, dataset=elsewhere)
    assert study.dataset.dataset_id in caught.value.detail

    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr("troth.cli.reports.echo", closed)
    with suppress(BrokenPipeError, AssertionError):
        cli("report", study.model.name, "--html=r.html", "--csv=r.csv")
    (issued,) = client.verdicts(model=study.model)
    for saved in (Path("r.html").read_text(), Path("r.csv").read_text()):
        assert all(
            str(it) in saved for it in (issued.report_id, issued.position, study.dataset.name)
        )
