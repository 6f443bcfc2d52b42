"""The gate on a table of several models, with several samples of each case."""

from pathlib import Path

import polars as pl
import pytest

from tests.unit.client.gate.suite import FLAGS, bootstrap, compare, promote
from tests.unit.client.gate.test_harnesses import means, save
from tests.unit.client.local.test_long_tables import inspect_log, samples
from troth_contracts.errors import TrothError

LONG = ["runs.csv", *FLAGS, "--by", "model", "--case", "id", "--value", "score"]


def test_a_model_is_chosen_and_judged_on_pass_at_k(command):
    samples().with_columns(tokens=7).write_csv("runs.csv")
    Path("policy.yaml").write_text("metrics: {pass@2: {objective: maximize}}")
    code, said = command("gate", "bootstrap", *LONG)
    assert (code, "--model" in said) == (3, True)
    _, written = command(
        "gate", "bootstrap", *LONG, "--model", "old", "--metric", "pass@2", "--json"
    )
    assert list(written["metrics"]) == ["pass@2"]
    judged = ["gate", "compare", *LONG, "--policy", "policy.yaml", "--model"]
    assert [command(*judged, model)[0] for model in ("new", "other")] == [0, 1]
    assert command("gate", "promote", *LONG, "--model", "new")[0] == 0
    reset = ["--reset", "--by", "Ops", "--reason", "A new start", "--json"]
    _, written = command("gate", "promote", *LONG, "--model", "other", *reset)
    assert (written["reset"]["by"], list(written["metrics"])) == ("Ops", ["score"])


def test_pass_at_k_is_unbiased_and_refuses_a_case_with_too_few_samples():
    rows = pl.DataFrame({"case": list("aaaabbb"), "ok": [1, 0, 0, 0, 0, 0, 0]})
    assert means(bootstrap(rows, metrics=["pass@2"])) == {"pass@2": 0.25}
    assert means(promote(rows)).keys() >= {"pass@2"}
    with pytest.raises(TrothError, match="'b' has 1"):
        compare(rows[:5], metric="pass@2")
    with pytest.raises(TrothError, match="--value"):
        compare(rows.with_columns(safe=1), metric="pass@2")


def test_a_harness_may_give_a_file_for_each_model():
    files = [save(f"{it}.json", inspect_log(it, [it == "a", True])) for it in "ab"]
    with pytest.raises(TrothError, match="more than one model"):
        bootstrap(files)
    assert means(bootstrap(files, by="model", model="b")) == {"match": 0.5}
