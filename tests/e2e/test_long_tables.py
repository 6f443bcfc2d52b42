"""From a table with a row for each sample to a registered verdict."""

from pathlib import Path

import polars as pl
import pytest

import troth
from tests.e2e.study import unique
from tests.unit.client.gate.test_harnesses import lm_eval, save
from tests.unit.client.local.test_long_tables import samples

LONG = ["--by", "model", "--case", "id", "--value", "score"]


class Suite:
    def __init__(self, **terms):
        self.name = name = unique("suite")
        self.good, self.poor, self.old = (f"{name}-{it}" for it in ("good", "poor", "old"))
        skills = {self.good: 2.5, self.poor: -1, self.old: 0}
        self.rows = samples(80, 4, int(name[-8:], 16), **skills).with_columns(
            id=name + pl.col("id")
        )
        self.rows.write_ndjson("runs.jsonl")
        self.terms = {
            "name": name,
            "provenance": "fixture",
            "holdout_id": name,
            "labels": [{"name": name, "task": "measure", "objective": "maximize"}],
            "comparators": [self.old],
            "metrics": ["mean"],
        } | terms
        Path("protocol.yaml").write_text(repr(self.terms))
        self.named = ["--protocol", name]


def test_four_commands_judge_two_candidates(cli):
    suite = Suite(looks=2)
    cli("declare", "protocol.yaml")
    cli("dataset", "add", "runs.jsonl", "--case", "id", "--name", suite.name, *suite.named)
    scorers = ["--model", suite.good, "--model", suite.poor, "--comparator", suite.old]
    cli("scores", "add", "runs.jsonl", *LONG, *scorers, "--dataset", suite.name)
    ran = cli("evaluate", suite.good, suite.poor, "--json", expect=1)
    good, poor = (it["report"]["verdict"] for it in ran.json["items"])
    assert (good["overall"], poor["overall"]) == ("pass", "fail")
    assert good["confirmatory"]
    assert poor["confirmatory"]
    layout = {"by": "model", "case": "id", "value": "score", "objective": "maximize"}
    [local] = troth.compare(suite.rows, suite.good, suite.old, **layout, alpha=0.025).criteria
    assert good["criteria"][0]["ci"] == pytest.approx(local.ci)


def test_a_suite_that_exists_is_pinned_by_one_declaration_and_no_look_is_wasted(cli, client):
    suite = Suite(order="before_answers", looks=2, metrics=["mean", "pass@2"])
    suite.rows.filter(model=suite.old).write_csv("current.csv")
    declared = cli("declare", "protocol.yaml", "--suite", "current.csv", *LONG[2:], "--json").json
    assert len(declared["pinned_scores"]) == 1
    good = [*LONG, "--model", suite.good, "--dataset", suite.name]
    suite.rows.unique(["model", "id"]).write_csv("once.csv")
    assert "too_few_samples" in cli("scores", "add", "once.csv", *good, expect=3).err
    cli("scores", "add", "runs.jsonl", *good)
    assert "pass@2" in cli("evaluate", suite.good, "--check").out
    client.add_model(suite.poor, suite.name)
    assert "scores_missing" in cli("evaluate", suite.good, suite.poor, expect=3).err
    third = client.add_model(unique("third"), suite.name).name
    too_many = cli("evaluate", suite.good, suite.poor, third, expect=3)
    assert "more_candidates_than_looks" in too_many.err
    assert "Pass (confirmatory)" in cli("evaluate", suite.good).out


def test_over_http_a_long_table_seals_the_same_scores_as_its_wide_form(cli, client, http):
    suite = Suite()
    once = suite.rows.unique(["model", "id"])
    protocol = client.declare(suite.terms)
    dataset = client.add_dataset(once, name=suite.name, case="id", protocol=protocol)
    model = client.add_model(suite.good, dataset)
    request = {
        "scorer_id": model.model_id,
        "dataset_id": dataset.dataset_id,
        "file_id": client.upload(once).file_id,
        "columns": {"by": "model", "case": "id", "value": "score"},
    }
    sealed = http.post("/v1/scores", json=request).json()
    wide = once.pivot("model", index="id", values="score")
    assert client.add_scores(wide, model, column=suite.good).scores_id == sealed["scores_id"]
    with pytest.raises(troth.TrothError, match="more than one model"):
        client.add_scores(once, suite.old, case="id", value="score", dataset=dataset)


def test_lm_evals_folders_give_a_dataset_and_each_models_scores(cli, client):
    suite = Suite()
    for model in (suite.good, suite.old):
        for task in ("arc", "piqa"):
            marks = lm_eval(*(n % 3 == 0 or model == suite.good for n in range(15)))
            save(f"out/{model}/samples_{suite.name}{task}_2026-01-02T03-04-05.6.jsonl", marks)
    client.declare(suite.terms)
    cli("dataset", "add", "out", "--case", "doc_id", "--name", suite.name, *suite.named)
    scorers = ["--model", suite.good, "--comparator", suite.old, "--dataset", suite.name]
    folders = [f"out/{suite.good}", f"out/{suite.old}"]
    said = cli("scores", "add", *folders, "--case", "doc_id", "--value", "acc", *scorers).out
    assert said.count("30 of the 30") == 2
