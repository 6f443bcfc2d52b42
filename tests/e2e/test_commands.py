"""The command line, on a user's files."""

import csv
import json
from pathlib import Path

import polars as pl
import pytest
import yaml

from tests.e2e.study import Study, customers, unique
from troth_ledger.canonical import fingerprint


@pytest.fixture
def prepare(cli):
    """Declares a study and adds its rows, as a dataset of the study's name."""

    def run(rows, *options, **terms):
        study = Study(None, **terms)
        Path("protocol.yaml").write_text(yaml.safe_dump(study.terms))
        rows.write_csv(f"{study.name}.csv")
        study.declared = cli("declare", "protocol.yaml", "--json").json
        study.file = f"{study.name}.csv"
        cli(
            "dataset",
            "add",
            study.file,
            "--entity=customer",
            f"--label={study.label}=left",
            *options,
        )
        return study

    return run


def seal(cli, study, column, *options, expect=0):
    model = unique("model")
    scorers = [f"--model={model}={column}", f"--comparator={study.comparator}=current"]
    cli("scores", "add", study.file, f"--dataset={study.name}", *scorers, *options, expect=expect)
    return model


def test_exit_codes_follow_the_verdict(cli, prepare):
    study = prepare(customers())
    first, second, weak = (seal(cli, study, column) for column in ("good", "good", "noise"))

    assert "Pass (confirmatory)" in cli("evaluate", first, "--html=r.html", "--csv=r.csv").out
    assert "reused_holdout" in cli("evaluate", second, "--json", expect=4).out
    cli("evaluate", weak, expect=1)

    served = cli("report", first, "--json").json
    assert fingerprint(served["report"]) == served["report_fingerprint"]
    assert first in Path("r.html").read_text()
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert [row["result"] for row in rows if row["result"]] == ["pass"]
    assert served["report_id"] in cli("report").out

    watched = cli("watch", f"--protocol={study.name}", "--count=3", "--json").out.splitlines()
    assert [json.loads(line)["data"]["overall"] for line in watched] == ["pass", "pass", "fail"]
    assert first in cli("watch", f"--protocol={study.name}", "--count=1").out
    assert len(cli("holdout", "history", study.name, "--json").json["items"]) == 3


def test_scores_that_the_only_protocol_cannot_judge_are_not_sealed_by_a_slip(cli, prepare):
    study = prepare(customers(), metrics=["auc", "brier"])
    add = ["scores", "add", study.file, f"--dataset={study.name}"]
    refusal = cli(*add, f"--comparator={study.comparator}=current", expect=3).err
    assert f"the scores of {study.comparator!r} for" in refusal
    assert cli("scores", "list", f"--dataset={study.name}").out == "There are none.\n"

    model = seal(cli, study, "good", "--unchecked")
    assert "probabilities_required" in cli("evaluate", model, expect=3).err
    listed = cli("scores", "list", f"--dataset={study.name}").out
    assert all(name in listed for name in (model, study.comparator, study.name))


def test_a_faulty_declaration_names_each_fault_once(cli):
    Path("p.yaml").write_text("{name: a, labels: [{name: b, task: multiclass}], metrics: [auc]}")
    assert cli("declare", "p.yaml", expect=3).err == (
        "Error (invalid_field): In p.yaml, provenance: Field required; "
        "labels.0: a multiclass label needs at least two `classes`.\n"
    )


def test_evaluate_stops_before_wasting_a_holdout_unless_told(cli, prepare):
    study = prepare(customers(), seed=1)
    model = seal(cli, study, "good")
    assert "seed" in cli("evaluate", model, "--seed=2", "--check", expect=4).out
    assert "--anyway" in cli("evaluate", model, "--seed=2", expect=3).err
    assert "are unseen" in cli("dataset", "show", study.name).out

    verdict = cli("evaluate", model, "--seed=2", "--anyway", "--json", expect=4).json["report"]
    assert verdict["verdict"]["not_confirmatory_because"] == ["seed_not_as_declared"]
    assert "have been looked at" in cli("dataset", "show", study.name).out


def test_trials_exports_and_outside_looks(cli, prepare):
    rows = customers(600).with_columns(part=pl.Series(["train", "validation", "test"] * 200))
    study = prepare(rows, "--split=part")
    model = seal(cli, study, "good", "--split=validation")
    trial = cli("trial", model, "--json", expect=4).json
    assert cli("report", trial["report_id"], "--json", expect=4).json == trial

    cli("dataset", "export", study.name, "train.parquet", "--split=train")
    cli("dataset", "export", study.name, "test.csv", "--split=test")
    assert pl.read_parquet("train.parquet").height == pl.read_csv("test.csv").height == 200
    assert "Yes" not in Path("test.csv").read_text()

    cli("holdout", "record-look", study.name, "--note=Plotted the outcomes")
    assert "Plotted the outcomes" in cli("holdout", "history", study.name).out


def test_a_mistyped_column_seals_nothing_and_the_same_command_then_works(cli, prepare):
    study, model = prepare(customers()), unique("model")
    command = ["scores", "add", study.file, f"--dataset={study.name}"]
    refusal = cli(*command, f"--model={model}=goood", "--json", expect=3).json
    assert (refusal["reason"], "'good'" in refusal["detail"]) == ("column_not_found", True)
    assert cli("scores", "list", f"--dataset={study.name}", "--json").json["items"] == []

    cli(*command, f"--model={model}=good")
    assert "version" in cli(*command, f"--model={model}=noise", expect=3).err
    cli(*command, f"--model={model}@2=noise")
    assert len(cli("model", "list", f"--dataset={study.name}", "--json").json["items"]) == 2


def test_the_same_rows_again_are_said_to_be_the_first_dataset(cli, prepare):
    study = prepare(customers(50))
    again = ["dataset", "add", study.file, "--entity=customer", f"--label={study.label}=left"]
    told = cli(*again, "--name=other").out
    assert study.name in told
    assert "added before" in told


def test_multiclass_probabilities_and_a_second_label(cli):
    name = unique("plans")
    labels = [
        {"name": f"{name} plan", "task": "multiclass", "classes": ["basic", "plus", "pro"]},
        {"name": f"{name} spend", "task": "regression"},
    ]
    terms = Study(None, name=name, labels=labels, metrics=["accuracy", "mae"]).terms
    Path("protocol.json").write_text(json.dumps(terms))
    rows = customers(90).with_columns(
        plan=pl.Series(["basic", "plus", "pro"] * 30), old=pl.lit("pro")
    )
    chances = {c: pl.when(plan=c).then(0.8).otherwise(0.1) for c in ("basic", "plus", "pro")}
    rows.with_columns(**chances, near=pl.col("good") + pl.col("noise") / 9).write_csv("rows.csv")

    cli("declare", "protocol.json")
    bound = [f"--label={name} plan=plan", f"--label={name} spend=good"]
    cli("dataset", "add", "rows.csv", "--entity=customer", f"--name={name}", *bound)
    add = ["scores", "add", "rows.csv", f"--dataset={name}"]
    assert "label_required" in cli(*add, f"--model={name}=near", expect=3).err
    classes = [f"--probability={name} plan:{c}={c}" for c in chances]
    cli(*add, f"--model={name}", f"--label={name} spend=near", *classes)
    old = [f"--label={name} plan=old", f"--label={name} spend=current"]
    cli(*add, f"--comparator={name} current", *old)

    criteria = cli("evaluate", name, "--json").json["report"]["verdict"]["criteria"]
    (accuracy,) = [criterion for criterion in criteria if criterion["metric"] == "accuracy"]
    assert (accuracy["model"], accuracy["reference"]) == (1, 1 / 3)


def test_a_commitment_holds_the_frozen_terms_and_keeps_a_name_as_text(cli, client, prepare):
    study = prepare(customers(50), name=unique("a|b `c` <d>"))
    posted = cli("protocol", "show", study.name, "--markdown").out
    terms = json.loads(posted.partition("```json")[2].rpartition("```")[0])
    assert fingerprint(terms) == study.declared["protocol_fingerprint"]
    assert client.audit_event(study.declared["position"]).hash in posted
    assert posted.startswith(f"## Pre-registration: `` {study.name} ``")

    cli("protocol", "withdraw", study.name, "--reason=Replaced")
    assert "withdrawn: Replaced" in cli("protocol", "show", study.name).out
    assert study.declared["protocol_id"] in cli("protocol", "list").out


def test_a_protocol_hands_its_temporal_plan_to_the_dataset(cli, prepare):
    ends = {"train_end": "01-31", "validation_end": "02-28", "test_end": "03-31"}
    plan = {name: f"2026-{day}T00:00:00Z" for name, day in ends.items()}
    days = pl.Series(["2026-01-31", "2026-02-01", "2026-03-31", "2026-04-01"] * 150)
    name = unique("study")
    options = [f"--protocol={name}", "--anchor=day", "--timezone=UTC"]
    study = prepare(customers(600).with_columns(day=days), *options, name=name, temporal_plan=plan)

    told = cli("dataset", "show", name).out
    assert "150 train, 150 validation, 150 test" in told
    assert "outside_window: 150" in told
    model = seal(cli, study, "good", "--as-of=day", "--timezone=UTC")
    assert cli("evaluate", model, "--json").json["report"]["verdict"]["criteria"][0]["units"] == 150


def test_a_measure_needs_no_outcome_column_and_takes_its_holdout_from_the_protocol(cli):
    name = unique("cost")
    label = {
        "name": name,
        "task": "measure",
        "unit": "s",
        "meaning": "Time",
        "objective": "minimize",
    }
    study = Study(None, name=name, labels=[label], metrics=["mean"], holdout_id=name)
    Path("protocol.yaml").write_text(yaml.safe_dump(study.terms))
    customers(80).with_columns(new=pl.col("current") + pl.col("noise") - 1).write_csv("rows.csv")
    study.file = "rows.csv"

    cli("declare", "protocol.yaml")
    cli("dataset", "add", "rows.csv", "--entity=customer", f"--protocol={name}", f"--name={name}")
    assert "Pass (confirmatory)" in cli("evaluate", seal(cli, study, "new")).out
