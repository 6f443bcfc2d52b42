"""A judge's scores, corrected by human marks on a random subset."""

import json

import numpy as np
import polars as pl
import pytest

import troth
from tests.calibration import judges
from tests.e2e.judged_suite import judged_cases
from tests.e2e.study import refused
from tests.tour import in_this_process


def suite(seed=1, marked=80, **world):
    cases = judged_cases(f"{seed:08x}", 600, **world)
    drawn = pl.Series(np.random.default_rng(seed).permutation(600) < marked)
    return cases.with_columns(pl.when(drawn).then(pl.col(it)).alias(it) for it in ("new", "old"))


def compared(cases, objective="maximize", **options):
    human = {"model": cases["new"], "old": cases["old"]}
    judge = cases["judge_new"], {"old": cases["judge_old"]}
    return troth.compare(None, *judge, human=human, objective=objective, **options)


@pytest.mark.parametrize("seed", range(6))
def test_the_estimates_are_those_of_ppi_python(seed):
    from ppi_py import ppi_mean_pointestimate

    cases = suite(seed, gain=0.1, favour=seed / 10)
    if seed % 2:
        noise = np.random.default_rng(seed).normal(size=(4, 600))
        cases = cases.with_columns(it + more for it, more in zip(cases[:, 1:], noise, strict=True))
    marked = cases["new"].is_not_null()

    def oracle(human, judge):
        parts = human.filter(marked), judge.filter(marked), judge.filter(~marked)
        return ppi_mean_pointestimate(*(part.cast(float).to_numpy() for part in parts))[0]

    found = compared(cases)
    (criterion,) = found.criteria
    gain = oracle(cases["new"] - cases["old"], cases["judge_new"] - cases["judge_old"])
    assert criterion.improvement == pytest.approx(gain, abs=1e-12)
    assert criterion.model - criterion.reference == pytest.approx(gain, abs=1e-12)
    assert criterion.ci[0] < gain < criterion.ci[1]
    assert (criterion.p_value < 0.05) == (criterion.ci[0] > 0 or criterion.ci[1] < 0)
    values = {row.scorer: row.value for row in found.report.evidence.metrics}
    assert values["model"] == pytest.approx(oracle(cases["new"], cases["judge_new"]), abs=1e-12)
    (reversed_,) = compared(cases, "minimize").criteria
    assert reversed_.ci == pytest.approx((-criterion.ci[1], -criterion.ci[0]))


def test_a_biased_judge_passes_a_worse_model_only_without_the_marks():
    cases = suite(gain=-0.05, favour=0.4)
    alone = troth.compare(
        None, cases["judge_new"], {"old": cases["judge_old"]}, objective="maximize"
    )
    corrected = compared(cases)
    assert (alone.overall, corrected.overall) == ("pass", "fail")
    model, old = corrected.report.evidence.human_marks.judge
    assert model.bias == pytest.approx((cases["judge_new"] - cases["new"]).mean())
    assert model.ci[0] > 0 > old.ci[0]
    assert "clearly scores the model too high" in " ".join(repr(corrected).split())


def test_a_good_judge_is_worth_more_marks_and_a_useless_one_is_not():
    cases = suite(marked=150)
    useless = cases.with_columns(pl.col("judge_new", "judge_old").shuffle(0))
    good, bad = (compared(it).report.evidence.human_marks.judge[1] for it in (cases, useless))
    assert good.marks_worth > 250
    assert bad.marks_worth < 160


def test_with_every_unit_marked_the_judge_plays_no_part():
    cases = suite(marked=600, favour=0.5)
    alone = troth.compare(None, cases["new"], {"old": cases["old"]}, objective="maximize")
    assert compared(cases).criteria[0].ci == alone.criteria[0].ci


def test_row_order_and_a_long_table_change_nothing(tmp_path):
    cases = suite()
    long = pl.concat(
        cases.select("case", model=pl.lit(it), score=f"judge_{it}", people=it)
        for it in ("new", "old")
    )
    long.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "long.csv")
    cases.reverse().write_csv(tmp_path / "wide.csv")
    for line in (
        "long.csv --by model --model new --against old --human people",
        "long.csv --by model --model new --against old --human new=people --human old=people",
        "wide.csv --model judge_new --against judge_old --human model=new --human judge_old=old",
    ):
        command = f"compare {tmp_path}/{line} --objective maximize --json"
        _, output = in_this_process(command.split())
        (criterion,) = json.loads(output)["verdict"]["criteria"]
        assert criterion["ci"] == pytest.approx(compared(cases).criteria[0].ci)


def test_a_slice_with_few_marks_is_not_evaluated():
    cases = suite(gain=0.3)
    terms = {
        "name": "judged",
        "provenance": "fixture",
        "labels": [{"name": "passed", "task": "measure", "objective": "maximize"}],
        "criteria": [{"metric": "mean", "each": "kind", "margin": -0.2}],
        "human_check": {"units": 80},
    }
    kinds = {"kind": np.where(np.arange(600) < 60, "rare", "common")}
    judge = cases["judge_new"], {"old": cases["judge_old"]}
    with refused("human_marks_missing"):
        troth.compare(None, *judge, protocol=terms, slices=kinds)
    human = {"model": cases["new"], "old": cases["old"]}
    found = troth.compare(None, *judge, protocol=terms, slices=kinds, human=human)
    assert [it.result for it in found.criteria] == ["pass", "not_evaluated"]


def test_marks_that_cannot_correct_the_judge_are_refused():
    cases, full = suite(), suite(marked=600)
    first = pl.int_range(600) == cases["new"].is_not_null().arg_max()
    with refused("marks_unpaired"):
        compared(cases.with_columns(old=pl.when(~first).then("old")))
    with refused("marks_unpaired"):
        compared(cases, entities=np.arange(600) // 2)
    differ = pl.col("judge_new") != pl.col("judge_old")
    with refused("marks_not_random"):
        compared(full.with_columns(pl.when(differ).then(pl.col(it)) for it in ("new", "old")))
    with refused("too_few_human_marks"):
        compared(suite(marked=5))
    with refused("human_check_does_not_fit"):
        compared(cases, metrics="quantile@0.5")
    with refused("marks_for_each_scorer"):
        judge = cases["judge_new"], {"old": cases["judge_old"]}
        troth.compare(None, *judge, human={"model": cases["new"]}, objective="maximize")


def test_a_judge_that_favours_the_model_seldom_passes_it():
    corrected, judge_alone, _ = judges.pass_rates(judges.WORLDS[0], 150)
    assert corrected <= 0.05
    assert judge_alone > 0.8


def test_a_plan_leaves_room_for_the_fewest_marks_and_says_how_many_it_takes():
    found = troth.plan(compared(suite(marked=60, gain=0.1)), effect=0.9)
    assert found.units == 20 * 600 / 60
    assert "Each size takes human marks on 10.0% of it, as the pilot has." in found.notes


def test_a_slice_speaks_only_for_as_rare_a_case_as_its_own_marks_could_show():
    judge, marks = np.random.default_rng(0).normal(size=(2, 600))
    terms = {"name": "p", "provenance": "fixture"}
    terms["labels"] = [{"name": "rating", "task": "measure", "objective": "maximize"}]
    terms["criteria"] = [{"metric": "mean", "each": "half", "at_least": -9}]
    human = {"model": [mark if row % 10 == 0 else None for row, mark in enumerate(marks)]}
    halves = {"half": np.arange(600) < 300}
    verdict = troth.compare(None, judge, protocol=terms, human=human, slices=halves).report.verdict
    assert (1 - verdict.unseen_share) ** 30 == pytest.approx(0.025)
