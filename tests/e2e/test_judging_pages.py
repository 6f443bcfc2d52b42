"""The examples of docs/go-no-go.md and docs/compare.md, run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from troth.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    return "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()


@pytest.fixture
def troth(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line)[1:])
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run


def test_the_worked_go_no_go_ends_as_the_page_says(stack, troth, monkeypatch):
    for name, value in stack.environment("steward").items():
        monkeypatch.setenv(name, value)
    exec(blocks("go-no-go.md", "python")[0], {})
    (terms,) = blocks("go-no-go.md", "yaml")
    Path("go-no-go.yaml").write_text(terms)
    Path("unwinnable.yaml").write_text(terms.replace("rule: hold", "rule: beat"))
    for line in commands("go-no-go.md"):
        if line == "troth declare go-no-go.yaml":
            assert "unwinnable" in troth("troth declare unwinnable.yaml")[1]
        code, printed = troth(line)
        assert code == 0, f"{line}\n{printed}"
    assert blocks("go-no-go.md", "text")[0] in printed


def test_every_example_of_compare_and_plan_runs(troth):
    random = np.random.default_rng(0)
    truth, noise = random.random(600) < 0.3, random.normal(size=(3, 600))
    teams = random.choice(["a", "b", "c"], 600)
    churn = pl.DataFrame(
        {"customer": range(600), "region": teams, "churned": np.where(truth, "yes", "no")}
        | {"new": 2 * truth + noise[0], "old": 0.5 * truth + noise[1], "rule": noise[2]}
    )
    churn.write_csv("churn.csv")
    churn.write_csv("pilot.csv")
    prices = {"price": noise[0], "new": noise[0] + noise[1] / 9, "old": noise[2]}
    pl.DataFrame(prices).write_parquet("prices.parquet")
    shares = {f"p_{team}": 0.1 + 0.7 * (teams == team) for team in "abc"}
    pl.DataFrame({"team": teams, "guess": teams[::-1], **shares}).write_csv("tickets.csv")
    pl.DataFrame({"new": ~truth, "old": noise[0] > 0}).write_ndjson("evals.jsonl")
    Path("protocol.yaml").write_text(
        "{name: churn, provenance: fixture, labels: [churned], comparators: [current],"
        " criteria: [{metric: auc, each: region, margin: -0.05}]}"
    )
    for line in commands("compare.md"):
        code, printed = troth(line)
        assert code == 0, f"{line}\n{printed}"
    exec(blocks("compare.md", "python")[0], {})
