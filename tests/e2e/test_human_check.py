"""A registered verdict on a judge's scores, corrected by marks on a subset that Troth draws."""

from pathlib import Path

import polars as pl

import troth
from tests.e2e.judged_suite import JudgedSuite
from tests.e2e.study import refused


def drawn_cases(suite, path):
    suite.draw(path)
    return suite.cases.join(pl.read_csv(path).select("case"), on="case")


def test_a_judge_that_favours_a_worse_model_does_not_pass_it(client, tmp_path):
    suite = JudgedSuite(client, gain=-0.05, favour=0.5)
    with refused("scores_missing"):
        suite.draw(tmp_path / "early.csv")
    suite.seal()
    with refused("human_marks_missing"):
        client.evaluate(suite.model, suite.protocol)

    marked = drawn_cases(suite, tmp_path / "first.csv")
    assert marked.height == 150
    assert drawn_cases(suite, tmp_path / "again.csv").equals(marked)
    assert pl.read_csv(tmp_path / "first.csv").columns == ["case", suite.model.name, suite.old]
    with refused("marks_incomplete"):
        suite.mark(marked[1:])
    sealed = suite.mark(suite.cases)
    assert suite.mark(marked) == sealed, "rows that were not drawn are left out"
    with refused("marks_already_sealed"):
        suite.mark(marked.with_columns(new=1))

    report = client.evaluate(suite.model, suite.protocol).report
    assert (report.verdict.overall, report.verdict.confirmatory) == ("fail", True)
    model, old = report.evidence.human_marks.judge
    assert model.judge > old.judge + 0.05
    assert model.ci[0] > 0


def test_a_better_model_passes_and_its_receipt_recomputes(client, cli, tmp_path):
    suite = JudgedSuite(client, gain=0.3).seal()
    names = ("--model", suite.model.model_id, "--protocol", suite.protocol.protocol_id)
    cli("marks", "draw", "cases.csv", *names)
    blank = pl.read_csv("cases.csv").select("case")
    marks = {suite.model.name: "new", suite.old: "old"}
    blank.join(suite.cases, on="case").select("case", **marks).write_csv("cases.csv")
    assert "may hold marks" in cli("marks", "draw", "cases.csv", *names, expect=3).err
    assert "150 drawn cases" in cli("marks", "add", "cases.csv", *names).out

    judged = cli("evaluate", *names[1:])
    assert "human marks on 150 units." in " ".join(judged.out.split())
    evaluation = client.evaluation(suite.model)
    assert evaluation.report.evidence.human_marks.judge[1].marks_worth > 250
    cli("receipt", evaluation.report_id, "--with-inputs", "-o", "receipt.zip")
    Path("ledger.key").write_text(cli("audit", "key", "show").out)
    assert "the same numbers" in cli("verify", "receipt.zip", "--key", "ledger.key").out


def test_only_a_steward_draws_the_cases(stack, client, tmp_path):
    suite = JudgedSuite(client, count=40, units=20).seal()
    with troth.Client(stack.url, stack.tokens["author"]) as author, refused("role_too_low"):
        author.draw_human_check(suite.model, tmp_path / "cases.csv", suite.protocol)
