"""A verdict says what its intervals cannot speak for, and where a guard sets their width."""

import numpy as np
import pytest
from pydantic import ValidationError

import troth_domain.labels
from tests.unit.judging import building
from tests.unit.judging.building import churn, declared, judge, scorers, scores, targets
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.labels import Label
from troth_judging.recomputing import recompute
from troth_judging.scores import check_scores, check_targets
from troth_judging.winnability import check_winnable
from troth_reports.verdict.sentences import caveats

OLD = np.random.default_rng(0).uniform(1, 2, 100)
NEW = OLD - np.random.default_rng(1).uniform(0, 1, 100)
ROWS = targets(OLD, "cost")
COST = {"labels": ["cost"], "metrics": ["mean"]}


@pytest.fixture
def ranged(monkeypatch):
    for name in ("cost", "spend"):
        label = building.LABELS[name].model_copy(update={"range": (0.0, 2.0)})
        monkeypatch.setitem(building.LABELS, name, label)
    return building.LABELS


def cost(**options):
    sealed = scorers(ROWS, "cost", model=NEW, old=OLD)
    report = judge(declared(**COST, **options.pop("terms", {})), ROWS, sealed, **options)
    assert recompute(report, ROWS, sealed) == []
    return report


def test_an_unbounded_loss_limits_what_a_pass_claims():
    report = cost()
    assert (report.verdict.overall, report.verdict.error_control) == ("pass", "unbounded")
    assert (1 - report.verdict.unseen_share) ** 100 == pytest.approx(0.025)
    assert report.evidence.comparisons[0].unbounded == "loss"
    assert "cannot speak for extreme cases rarer than 1 in 27 units" in " ".join(caveats(report))


def test_method_1_says_what_it_always_said():
    verdict = cost(terms={"method": {"version": "1"}}, method_version="1").document()["verdict"]
    assert verdict["error_control"] == "interval"
    assert not {"unseen_share", "guard", "unbounded"} & {*verdict, *verdict["criteria"][0]}


@pytest.mark.usefixtures("ranged")
def test_a_range_gives_full_error_control():
    verdict = cost().verdict
    assert (verdict.overall, verdict.error_control, verdict.unseen_share) == (
        "pass",
        "interval",
        None,
    )


def test_a_guard_is_named_only_where_it_sets_the_width():
    truth, good, weak = churn(2000)
    rows = targets(truth)
    for old, guard in ((good**2, "unseen_cases"), (weak, None)):
        report = judge(declared(), rows, scorers(rows, model=good, old=old))
        assert report.evidence.comparisons[0].guard == report.verdict.criteria[0].guard == guard
        assert ("a guard sets the interval's width" in " ".join(caveats(report))) == bool(guard)


def test_values_outside_a_range_are_refused_before_any_evaluation(ranged):
    with pytest.raises(InvalidArgument, match="scores of model for 'cost' go outside"):
        check_scores(declared(**COST), ranged, ROWS, "model", scores(ROWS, OLD + 1, "cost"))
    with pytest.raises(InvalidArgument, match="outcomes of 'spend' go outside"):
        check_targets(declared(labels=["spend"], metrics=["mae"]), ranged, targets(-OLD, "spend"))


def test_a_range_limits_the_margins_that_can_be_won(ranged):
    references = scorers(ROWS, "cost", old=OLD)
    check_winnable(declared(**COST, margins={"mean": 1}), ranged, ROWS, references, 0)
    with pytest.raises(FailedPrecondition, match="Even a perfect model"):
        check_winnable(declared(**COST, margins={"mean": 1.7}), ranged, ROWS, references, 0)
    with pytest.raises(InvalidArgument, match="by more than 2"):
        declared(**COST, margins={"mean": 2})


@pytest.mark.parametrize(
    ("task", "limits"),
    [
        ("regression", (5, 1)),
        ("regression", (1, 1)),
        ("regression", (0, np.inf)),
        ("binary", (0, 1)),
    ],
)
def test_a_range_must_rise_and_fit_its_task(task, limits):
    with pytest.raises(ValidationError, match="range"):
        Label(name="y", task=task, range=limits)


def test_stratifying_never_hides_how_much_the_base_rate_varies():
    truth = np.arange(2000) % 5 == 0
    hedged = 0.2 + np.random.default_rng(0).normal(size=2000) / 100
    rows, bars = targets(truth), [{"metric": it, "at_least": -0.01} for it in ("auc", "bias")]
    plain, stratified = (
        judge(
            declared(metrics=[], comparator_ids=[], criteria=bars, method={"stratify": stratify}),
            rows,
            scorers(rows, model=hedged),
        ).verdict.criteria
        for stratify in (False, True)
    )
    assert stratified[0].ci != plain[0].ci
    assert stratified[1].ci == plain[1].ci
    assert stratified[1].ci[0] < -1.96 * (0.2 * 0.8 / 2000) ** 0.5


def test_a_reader_that_would_ignore_a_range_cannot_read_its_label():
    label = Label(name="stars", task="regression", range=(1, 5))
    assert troth_domain.labels.declared(label, "default").earliest_version() == 2
