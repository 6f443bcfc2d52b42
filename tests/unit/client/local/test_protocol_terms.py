"""A protocol's own terms with no server, and a definition's quality rules as criteria."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import troth
from tests.unit.client.local.runs import customers, definition
from troth_contracts.errors import TrothError
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_domain.definitions.catalog import definition_of, resolve
from troth_domain.definitions.quality import undecided_rules
from troth_domain.terms import resolve_terms
from troth_reports.criteria import criteria_in_words
from troth_reports.verdict.html import report_html
from troth_reports.verdict.terminal import report_text

ROWS = customers(1200).with_columns(
    broken=pl.when(pl.col("area") == "south").then(0.7 - pl.col("old") / 2).otherwise("new"),
    cost_new=np.arange(1200) % 7 / 7,
    cost_old=np.arange(1200) % 5 / 4 + 0.2,
)
CHURNED = {"name": "churned", "task": "binary"}
COST = {"name": "cost", "task": "measure", "unit": "USD", "meaning": "-", "objective": "minimize"}


def protocol(*criteria, **terms):
    fields = {"name": "p", "provenance": "fixture", "labels": [CHURNED], "criteria": [*criteria]}
    return fields | {"method": {"resamples": 200}} | terms


def tried(terms, model="new", references=None, **options):
    return troth.compare(ROWS, model, references, protocol=terms, **options)


def test_arrays_a_table_and_the_command_give_one_result(command):
    terms = protocol(
        {"metric": "auc", "each": "area", "margin": 0.05},
        {"metric": "auc", "where": {"area": "north"}, "at_least": 0.7},
        comparators=["current"],
    )
    from_table = tried(terms, references={"current": "old"})
    from_arrays = troth.compare(
        ROWS["churned"],
        ROWS["new"],
        {"old": ROWS["old"]},
        slices={"area": ROWS["area"]},
        protocol=terms,
    )
    assert from_table.overall == "pass"
    assert from_table.criteria == from_arrays.criteria
    north = ROWS.filter(area="north")
    assert from_table.criteria[0].model == pytest.approx(
        roc_auc_score(north["churned"], north["new"])
    )

    ROWS.write_csv("rows.csv")
    Path("p.yaml").write_text(yaml.safe_dump(terms))
    line = "compare rows.csv --protocol p.yaml --against old --json --model"
    assert command(*line.split(), "new")[0] == 0
    assert command(*line.split(), "broken")[0] == 1


def test_several_labels_are_bound_by_name_or_by_a_pattern():
    terms = protocol(
        {"metric": "auc"},
        {"label": "cost", "metric": "mean", "margin": 0.05},
        labels=[CHURNED, COST],
        comparators=["current"],
    )
    named = tried(
        terms, {"churned": "new", "cost": "cost_new"}, {"churned": "old", "cost": "cost_old"}
    )
    table = ROWS.rename({"new": "churned_new", "old": "churned_old"})
    by_pattern = troth.compare(table, "{label}_new", {"current": "{label}_old"}, protocol=terms)
    assert named.criteria == by_pattern.criteria
    assert [(c.label, c.result) for c in named.criteria] == [("cost", "pass"), ("churned", "pass")]
    with pytest.raises(TrothError, match="cannot be all of them"):
        tried(terms, "new", {"current": "old"})


def test_a_long_table_holds_each_label_in_its_own_column():
    long = pl.concat(
        ROWS.select(case="customer", model=pl.lit(who), cost=f"cost_{who}", area="area")
        for who in ("new", "old")
    )
    terms = protocol({"metric": "mean", "each": "area", "margin": 0.05}, labels=[COST])
    found = troth.compare(long, "new", "old", protocol=terms, by="model", value="cost")
    assert [(c.slice, c.result) for c in found.criteria] == [
        ("area = north", "pass"),
        ("area = south", "pass"),
    ]


def test_what_the_table_cannot_give_is_not_evaluated():
    absent = tried(protocol({"metric": "auc", "each": "age", "at_least": 0.6}))
    assert [c.reason for c in absent.criteria] == ["slice_not_in_dataset"]
    unfitted = tried(protocol({"metric": "auc"}, arms=["linear"]))
    assert unfitted.overall == "incomplete"
    assert "--against linear=COL" in " ".join(repr(unfitted).split())
    assert tried(protocol({"metric": "auc"}, arms=["linear"]), references={"linear": "old"})


@pytest.mark.parametrize(
    ("reason", "criterion"),
    [
        ("reference_required", {"margin": 0}),
        ("criterion_invalid", {"gap": "area"}),
        ("criterion_invalid", {"gap": "area", "at_most": 0.1, "margin": 0}),
        ("criterion_invalid", {"each": "area", "where": {"Area": "north"}, "at_least": 0.6}),
        ("criterion_invalid", {"at_least": 0.6, "min_units": 5}),
        ("criterion_label_not_declared", {"at_least": 0.6, "label": "other"}),
        ("bar_unreachable", {"at_least": 70}),
        ("bar_unreachable", {"at_least": 0.8, "at_most": 0.7}),
        ("bar_unreachable", {"gap": "area", "at_most": 0}),
        ("unknown_metric", {"metric": "acu", "at_least": 0.6}),
    ],
)
def test_a_mistaken_criterion_is_refused(reason, criterion):
    with pytest.raises(TrothError) as caught:
        tried(protocol({"metric": "auc"} | criterion))
    assert caught.value.reason == reason


def test_an_option_may_not_change_the_terms():
    with pytest.raises(TrothError, match="Leave out `alpha`"):
        tried(protocol({"metric": "auc", "at_least": 0.6}), alpha=0.5)


def test_a_plan_sizes_a_slice_by_its_share_and_all_criteria_together():
    bar = {"metric": "auc", "at_least": 0.89}
    found = troth.plan(tried(protocol(bar | {"each": "area"})))
    north = ROWS.filter(area="north")
    alone = troth.plan(troth.compare(north, "new", protocol=protocol(bar)))
    assert found.criteria[0].units == pytest.approx(2 * alone.units, rel=0.02)
    assert found.units_for_all >= found.units == max(need.units for need in found.criteria)
    with pytest.raises(TrothError, match="area = south"):
        troth.plan(tried(protocol({"metric": "auc", "each": "area", "at_least": 0.7}), "broken"))


def declared(*rules, **terms):
    whole = resolve(definition(quality=[*rules])).document()
    fields = {"name": "n", "provenance": "fixture", "labels": ["l"], "definition": whole}
    written = ProtocolTerms.model_validate(fields | {"arms": ["linear"]} | terms)
    return resolve_terms(
        written, {"l": Label(name="l", task="binary")}, definition_of(written)
    ).terms


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"kind": "value", "at_least": 0.7}, "auc is at least 0.7"),
        ({"kind": "interval", "at_most": 0.99}, "auc is at most 0.99"),
        ({"kind": "worst_slice", "slice": "region", "at_least": 0.6}, "for each region is at"),
        ({"kind": "slice", "slice": "region", "value": "n", "at_least": 0.6}, "where region is n"),
        ({"kind": "paired_improvement", "above": 0.01}, "by more than 0.01"),
        ({"kind": "absolute_regression", "at_most": 0.02}, "by less than 0.02"),
        ({"kind": "absolute_regression", "at_most": 0.1, "baseline": 0.8}, "at least 0.7"),
        ({"kind": "relative_regression", "at_most": 0.1, "baseline": 0.8}, "at least 0.72"),
        ({"kind": "relative_regression", "at_most": -0.05}, "by more than 5% of its value"),
    ],
)
def test_each_quality_rule_becomes_a_criterion_once(rule, words):
    terms = declared(rule)
    assert words in criteria_in_words(terms, {})[-1]
    assert declared(rule, **terms.document()) == terms
    assert undecided_rules(terms) == ()
    assert len(undecided_rules(terms.model_copy(update={"criteria": None}))) == 1


def test_a_sample_size_rule_raises_min_units_and_bars_need_no_reference():
    rules = [{"kind": "sample_size", "at_least": 500.0}, {"kind": "value", "at_least": 0.7}]
    terms = declared(*rules, arms=[])
    assert (terms.min_units, terms.metrics, len(terms.criteria)) == (500, (), 1)
    assert declared(*rules, **terms.document()) == terms


def test_a_definitions_worst_slice_fails_a_broken_model_and_an_old_protocol_says_it_did_not():
    rules = definition(quality=[{"kind": "worst_slice", "slice": "region", "at_least": 0.6}])
    terms = {"name": "p", "provenance": "fixture", "labels": ["churned"], "definition": rules}
    report = tried(terms, "broken", "old", slices={"region": "area"}).report
    assert [c.result for c in report.verdict.criteria] == ["pass", "pass", "fail"]

    basis = report.evaluation_basis.model_copy(update={"protocol_id": "prt_1"})
    assert "did not decide" not in report_text(
        report.model_copy(update={"evaluation_basis": basis})
    )
    earlier = report.terms.model_copy(update={"criteria": None})
    report = report.model_copy(update={"terms": earlier, "evaluation_basis": basis})
    assert report_text(report).index("worst_slice") < report_text(report).index("interval")
    assert "worst_slice" in report_html(report).partition("</header>")[0]
