"""What shows with no outcome is found before the look, and what is let through is judged."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

from tests.unit.judging.building import LABELS, churn, declared, judge, scorers, scores, targets
from troth_contracts.columns import ScoreColumns
from troth_contracts.errors import TrothError
from troth_contracts.labels import Label
from troth_judging.measuring import measure
from troth_judging.obstacles import obstacles
from troth_judging.safeguards.fitting import fit_safeguards
from troth_judging.scores import check_scores, check_targets
from troth_tables.bind.scores import bind_scores
from troth_tables.read.reader import read_table

TRUTH, GOOD, WEAK = churn()
ROWS = targets(TRUTH)


def sealed_probabilities(rows, label, matrix):
    columns = dict(zip(label.classes, matrix.T, strict=True))
    table = read_table(rows.select("entity", **columns).write_csv().encode(), name="p.csv")
    binding = ScoreColumns(entity="entity", labels={"kind": {name: name for name in columns}})
    return bind_scores(table, binding, {"kind": label})


@pytest.mark.parametrize(("classes", "places"), [(10, 2), (6, 2), (60, 2), (300, 3)])
@pytest.mark.filterwarnings("ignore:.*do not sum to one")
def test_honestly_rounded_probabilities_are_sealed_checked_and_judged(classes, places):
    random = np.random.default_rng(classes)
    label = Label(name="kind", task="multiclass", classes=[f"c{k}" for k in range(classes)])
    truth, labels = np.arange(1200) % 2, {"kind": label}
    rows = targets(truth, "kind")
    protocol = declared(labels=["kind"], metrics=["log_loss"])
    odds = 1 + random.random((2, 1200, classes))
    odds[0, np.arange(1200), truth] += 5
    rounded = (odds / odds.sum(axis=2, keepdims=True)).round(places)
    assert np.abs(rounded.sum(axis=2) - 1).max() > 0.0199 * (classes > 6)
    sealed = {
        name: {"": sealed_probabilities(rows, label, matrix)}
        for name, matrix in zip(("model", "old"), rounded, strict=True)
    }
    check_scores(protocol, labels, rows, "model", sealed["model"][""])
    assert obstacles(protocol, labels, rows, sealed) == []
    (found,) = measure(protocol, labels, rows, sealed, 0).evidence.comparisons
    scaled = rounded[0] / np.maximum(rounded[0].sum(axis=1, keepdims=True), 1)
    assert (found.reason, found.ci[0] > 0) == (None, True)
    assert found.model == pytest.approx(log_loss(truth, scaled, labels=range(classes)))


@pytest.mark.parametrize(
    "row",
    [[0.5, 0.4, 0.05], [0.123456 / 13] * 60, [1.0, 0.2] + [0.0] * 58, [0.0] * 300],
    ids=["short", "short and unrounded", "over, with zeros", "all zero"],
)
def test_what_rounding_cannot_explain_is_refused_at_sealing_and_by_the_check(row):
    label = Label(name="kind", task="multiclass", classes=[f"c{k}" for k in range(len(row))])
    rows, matrix = targets([0, 1], "kind"), np.array([row, row])
    with pytest.raises(TrothError, match="add up to"):
        sealed_probabilities(rows, label, matrix)
    frame = rows.select("entity", **{f"probability:kind:{k}": p for k, p in enumerate(matrix.T)})
    protocol = declared(labels=["kind"], metrics=["log_loss"])
    with pytest.raises(TrothError, match="do not add up to 1"):
        check_scores(protocol, {"kind": label}, rows, "model", frame)


DAYS = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day % 30) for day in range(400)]
SPLIT = ["train"] * 100 + ["test"] * 300
HOPELESS = {
    "No score of model": ({"metrics": ["precision"]}, ROWS, GOOD / 3, WEAK),
    "No score of old": ({"metrics": ["precision"]}, ROWS, GOOD, WEAK / 3),
    "so auc can show no difference": ({}, ROWS, GOOD, GOOD),
    "so f1 can show no difference": ({"metrics": ["f1"]}, ROWS, GOOD, 1.0 * (GOOD >= 0.5)),
    "so log_loss can show no difference": (
        {
            "metrics": ["log_loss"],
            "margins": {"log_loss": -0.1},
            "method": {"interval": "percentile"},
        },
        ROWS,
        GOOD,
        GOOD,
    ),
    "30 anchors in the dataset, and its block_length takes 50": (
        {"dependence": "serial", "block_length": 10},
        targets(TRUTH, anchor=DAYS),
        GOOD,
        WEAK,
    ),
    "15 entities with an outcome": (
        {"max_unlabelled_share": 0.99},
        targets([*TRUTH[:15], *[None] * 385]),
        GOOD,
        WEAK,
    ),
    "prevalence cannot be fitted": ({"arms": ["prevalence"]}, ROWS, GOOD, WEAK),
    "linear cannot be fitted": ({"arms": ["linear"]}, targets(TRUTH, split=SPLIT), GOOD, WEAK),
}


@pytest.mark.parametrize("sentence", HOPELESS)
def test_an_obstacle_is_found_blind_and_the_evaluation_indeed_does_not_pass(sentence):
    terms, rows, model, old = HOPELESS[sentence]
    protocol, sealed = declared(**terms), scorers(rows, model=model, old=old)
    # The test outcomes are replaced, so the check cannot have used them.
    hidden = pl.when(pl.col("split") == "test").then(pl.col("label:y") * 0).otherwise("label:y")
    (found,) = obstacles(protocol, LABELS, rows.with_columns(hidden), sealed)
    assert sentence in found
    statuses = fit_safeguards(rows, {"y": LABELS["y"]}, protocol.arms).statuses
    assert judge(protocol, rows, sealed, safeguards=statuses).verdict.overall != "pass"


def test_an_unchanged_scorer_may_be_shown_to_be_no_worse():
    protocol, sealed = declared(margins={"auc": -0.1}), scorers(ROWS, model=GOOD, old=GOOD)
    assert obstacles(protocol, LABELS, ROWS, sealed) == []
    assert judge(protocol, ROWS, sealed).verdict.overall == "pass"


def test_opaque_inputs_stop_a_safeguard():
    rows = targets(TRUTH, split=SPLIT)
    inputs = declared(arms=["prevalence"]), LABELS, rows, scorers(rows, model=GOOD, old=WEAK)
    assert obstacles(*inputs) == []
    assert "opaque" in obstacles(*inputs, opaque_inputs=True)[0]


def test_what_would_stop_the_measuring_is_refused_before_it():
    spend, huge = declared(labels=["spend"], metrics=["mae"]), [1e300, *GOOD[1:]]
    rows = targets(GOOD, "spend")
    halved = {"ok": LABELS["ok"].model_copy(update={"clip": 0.5})}
    mcnemar = declared(labels=["ok"], metrics=["mean"], method={"kind": "mcnemar"})
    for message, attempt in {
        "scores of model": (
            check_scores,
            spend,
            LABELS,
            rows,
            "model",
            scores(rows, huge, "spend"),
        ),
        "outcomes of": (check_targets, spend, LABELS, targets(huge, "spend")),
        "0 and 1": (check_scores, mcnemar, halved, ROWS, "model", scores(ROWS, TRUTH, "ok")),
    }.items():
        with pytest.raises(TrothError, match=message):
            attempt[0](*attempt[1:])


def test_a_bar_has_no_reference_to_answer_for_the_model():
    protocol = declared(criteria=[{"metric": "auc", "at_least": 0.6}], unanswered={})
    sealed = scorers(ROWS, model=[None, *GOOD[1:].tolist()], old=WEAK)
    assert [it.reason for it in judge(protocol, ROWS, sealed).verdict.criteria] == [
        None,
        "missing_scores",
    ]
    [said] = obstacles(protocol, LABELS, ROWS, sealed)
    assert "no reference to fall back on" in said
