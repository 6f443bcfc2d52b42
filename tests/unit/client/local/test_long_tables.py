"""Comparing the scorers of a table that has a row for each sample."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import troth
from tests.unit.client.gate.test_harnesses import lm_eval, promptfoo, save

LONG = {"by": "model", "case": "id", "value": "score"}


def samples(cases=60, each=4, seed=0, **skills):
    random = np.random.default_rng(seed)
    ease = random.normal(size=cases).repeat(each)
    ids = [f"c{n:03}" for n in range(cases) for _ in range(each)]
    return pl.concat(
        pl.DataFrame(
            {"model": name, "id": ids, "score": 1 * (ease + skill > random.normal(size=len(ids)))}
        )
        for name, skill in (skills or {"new": 1, "old": 0, "other": -1}).items()
    )


def compare(table, **more):
    return troth.compare(table, "new", "old", **LONG | {"objective": "maximize"} | more)


def refusal(table, **more):
    with pytest.raises(troth.TrothError) as raised:
        compare(table, **more)
    return raised.value


def test_it_equals_the_wide_table_of_each_cases_mean_in_any_row_order():
    long = samples().with_columns(pl.col("score") / 7 + pl.int_range(pl.len()) % 5 / 10)
    wide = long.pivot("model", index="id", values="score", aggregate_function="mean")
    [expected] = troth.compare(
        None, wide["new"], {"old": wide["old"]}, entities=wide["id"], objective="maximize"
    ).criteria
    found = compare(long)
    assert found.criteria[0].ci == pytest.approx(expected.ci)
    assert found.report.evidence.support[0].units == 60
    assert compare(long.sample(fraction=1, shuffle=True, seed=1)).report == found.report


def test_copying_every_row_narrows_nothing():
    once = samples(each=1)
    assert compare(pl.concat([once] * 9)).criteria == compare(once).criteria


@pytest.mark.parametrize("lacks", ["the case", "one sample's value"])
def test_a_model_that_lacks_a_case_is_incomplete(lacks):
    long = samples()
    long = long[4:] if lacks == "the case" else long.with_columns(long["score"].scatter(0, None))
    assert compare(long).overall == "incomplete"
    assert compare(long, unanswered=0.05).overall == "pass"


def test_mistakes_are_named():
    long = samples()
    assert "'other'" in refusal(long.filter(model="other")).detail
    assert refusal(long.with_columns(variant=pl.int_range(pl.len()) % 2)).reason == "duplicate_case"
    assert refusal(long.with_columns(doc_hash="model")).reason == "case_differs"
    slip = long.with_columns(long["model"].scatter(3, "NEW"))
    assert refusal(slip).reason == "scorer_spelt_twice"
    text = long.with_columns(long["score"].cast(pl.String).scatter(245, "o"))
    assert "row 246" in refusal(text).detail


def test_cases_that_come_in_groups_need_their_entity():
    long = samples(cases=90, each=25).with_columns(
        user_id=pl.col("id").str.tail(2).cast(int) // 3, sample_id=pl.int_range(pl.len()) % 25
    )
    assert refusal(long).reason == "entity_unclear"
    assert compare(long, entities="user_id").report.evidence.support[0].units == 30
    assert compare(long.drop("user_id").sample(fraction=1, shuffle=True, seed=0))


def test_outcomes_and_slices_describe_a_case():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 90)
    wide = pl.DataFrame(
        {"id": range(90), "y": truth, "new": truth, "old": random.permutation(truth)}
    )
    wide = wide.with_columns(pl.format("k{}", it).alias(it) for it in ("y", "new", "old"))
    long = wide.unpivot(index=["id", "y"], variable_name="model", value_name="score")
    classes = {"outcomes": "y", "objective": None, "metrics": "accuracy"}
    [found] = compare(long, **classes).criteria
    assert found.improvement == pytest.approx((wide["old"] != wide["y"]).mean())
    assert refusal(pl.concat([long, long]), **classes).reason == "duplicate_case"
    assert refusal(long.with_columns(y="score"), **classes).reason == "case_differs"
    halves = samples().with_columns(half=pl.col("id") < "c030")
    assert len(compare(halves, slices=["half"]).report.evidence.slices) == 2


def test_pass_at_k_is_the_share_of_all_choices_of_k_samples_that_hold_a_pass():
    long = samples(each=6).filter(pl.int_range(pl.len()) % 11 > 0)
    found = compare(long, metrics=["pass@1", "pass@3", "mean"])
    by_metric = {it.metric: it for it in found.criteria}
    cases = long.filter(model="old").group_by("id").agg("score")["score"].to_list()
    literal = np.mean([np.mean([any(it) for it in combinations(case, 3)]) for case in cases])
    assert by_metric["pass@3"].reference == pytest.approx(literal)
    assert by_metric["pass@1"].reference == pytest.approx(by_metric["mean"].reference)
    assert compare(long, metrics="pass@3", objective=None).criteria[0].ci == by_metric["pass@3"].ci
    short = refusal(long, metrics="pass@6")
    assert (short.reason, "'c000' has 5" in short.detail) == ("too_few_samples", True)
    marks = long.with_columns(pl.col("score") / 2)
    assert refusal(marks, metrics="pass@1").reason == "pass_at_k_needs_passes"


def inspect_log(model, marks):
    scored = [
        {"id": n, "epoch": epoch, "scores": {"match": {"value": "CI"[not mark]}}}
        for n, mark in enumerate(marks)
        for epoch in (1, 2)
    ]
    about = {"task": "t", "model": model, "created": model, "config": {"epochs": 2}}
    return {"status": "success", "eval": about, "samples": scored}


@pytest.mark.parametrize("harness", ["inspect", "lm_eval", "promptfoo", "csv"])
def test_each_harness_may_give_a_file_for_each_model(harness, command):
    files, by, value = [], "model", "score"
    for model, passes in {"new": 36, "old": 12}.items():
        marks = [n < passes for n in range(40)]
        if harness == "inspect":
            files.append(save(f"{model}-log.json", inspect_log(model, marks)))
            value = "match"
        elif harness == "lm_eval":
            for task in ("arc", "piqa"):
                save(f"out/{model}/samples_{task}_2026-01-02T03-04-05.6.jsonl", lm_eval(*marks))
            files, value = ["out"], "acc"
        elif harness == "promptfoo":
            files.append(save(f"{model}.jsonl", promptfoo(*enumerate(marks), provider=model)))
            value = "success"
        else:
            pl.DataFrame({"case": range(40), "score": marks}).write_csv(f"{model}.csv")
            files, by = [*files, f"{model}.csv"], "file"
    options = f"--by {by} --value {value} --model new --against old --objective maximize --json"
    code, report = command("compare", *files, *options.split())
    assert code == 0, report
    assert report["verdict"]["criteria"][0]["improvement"] == pytest.approx(0.6)


def test_a_quantile_is_of_samples_and_never_of_their_means():
    long = samples(100, new=0, old=0)
    long = long.with_columns(score=np.random.default_rng(0).lognormal(size=long.height))
    slowest = {"metrics": "quantile@0.95", "objective": "minimize"}
    assert refusal(long, **slowest).reason == "quantile_of_means"
    assert refusal(long, metrics="pass@2").reason == "pass_at_k_needs_passes"
    apart = long.with_columns(question="id", id=pl.int_range(pl.len()).over("model"))
    [found] = compare(apart, entities="question", **slowest).criteria
    times = long.filter(model="new")["score"]
    assert found.model == np.quantile(times, 0.95, method="inverted_cdf")
