"""Go/no-go over pinned runs."""

import numpy as np
import polars as pl
import pytest

from tests.unit.judging.building import LABELS, alerts, churn, declared, judge, scorers, targets
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_judging.obstacles import obstacles
from troth_judging.scores import check_targets
from troth_judging.winnability import check_winnable
from troth_reports.verdict.sentences import sentences

PAIRS = [{"model": f"new-{n}", "reference": f"old-{n}"} for n in (1, 2)]
FULL = {"name": "full", "rule": "beat"}
CLEAR = {"name": "clear", "where": {"borderline": "no"}, "rule": "hold"}

# 26 clear alerts among 100 headlines, then 13 borderline ones among 60.
HEADLINES = targets(
    alerts(26, 74, 26, 0) + alerts(13, 47, 13, 0),
    **{"slice:borderline": ["No"] * 100 + ["Yes"] * 60},
)


def run(clear, borderline):
    """Each part is (caught, false)."""
    return alerts(26, 74, *clear) + alerts(13, 47, *borderline)


OLD = {"old-1": run((25, 0), (10, 6)), "old-2": run((25, 0), (9, 7))}
POOR = {"new-1": run((13, 1), (6, 8)), "new-2": run((20, 1), (8, 4))}
PERFECT = {"new-1": run((26, 0), (13, 0)), "new-2": run((26, 0), (13, 0))}


def protocol(slices=(FULL, CLEAR), metrics=("precision",), margins=(), **method):
    method = {"kind": "runs", "runs": PAIRS, "slices": slices, "guard": ["missed"], **method}
    return declared(metrics=metrics, method=method, margins=dict(margins))


def outcome(model, terms=None, old=OLD):
    return judge(terms or protocol(), HEADLINES, scorers(HEADLINES, model=model, old=old))


def by_place(report):
    return {(c.slice, c.metric): c for c in report.verdict.criteria}


def test_the_worst_run_is_set_against_the_best_to_beat_and_the_worst_to_hold():
    report = outcome(POOR)
    assert {
        place: (c.rule, c.result, round(c.model, 3), round(c.reference, 3))
        for place, c in by_place(report).items()
    } == {
        ("full", "precision"): ("beat", "fail", 0.679, 0.854),
        ("full", "missed"): ("hold", "fail", 20, 5),
        ("clear", "precision"): ("hold", "fail", 0.929, 1),
        ("clear", "missed"): ("hold", "fail", 13, 1),
    }
    assert report.evidence.runs[-1].model_runs == ("19/28", "28/33")
    assert "scores 0.6786, and must beat the best run of old, 0.8537" in " ".join(sentences(report))


def test_a_perfect_model_passes_with_error_control():
    verdict = outcome(PERFECT).verdict
    assert (verdict.overall, verdict.error_control) == ("pass", "interval")


def test_beating_a_reference_that_is_perfect_on_a_slice_is_unwinnable():
    references = scorers(HEADLINES, old=OLD)
    check_winnable(protocol(), LABELS, HEADLINES, references, 0)
    with pytest.raises(FailedPrecondition, match=r"unwinnable.*hold for the slice 'clear'") as got:
        check_winnable(protocol([FULL, CLEAR | {"rule": "beat"}]), LABELS, HEADLINES, references, 0)
    assert not any(map(str.isdigit, got.value.detail)), "no look was taken, so no figure is shown"


def test_a_refusal_tells_neither_the_best_reference_nor_a_class_count():
    truth, good, weak = churn()

    def refusal(outcomes, **values):
        rows = targets(outcomes)
        terms = declared(comparator_ids=list(values), margins={"auc": 0.15})
        with pytest.raises(FailedPrecondition) as raised:
            check_winnable(terms, LABELS, rows, scorers(rows, **values), 0)
        return raised.value.detail

    assert refusal(truth, one=good, two=weak) == refusal(truth, one=weak, two=good)
    assert refusal([1] * 5 + [0] * 395, one=good) == refusal([1] * 7 + [0] * 393, one=good)


def test_winnability_puts_any_method_and_task_through_its_rule():
    truth, good, _ = churn()
    rows = targets(truth)
    for given in ({"metrics": ["auc", "log_loss"]}, {"metrics": ["f1"], "threshold": 0}):
        check_winnable(declared(**given), LABELS, rows, scorers(rows, old=good), 0)
    check_winnable(
        declared(labels=["cost"], metrics=["mean"]),
        LABELS,
        rows,
        scorers(rows, "cost", old=good),
        0,
    )
    nearly = scorers(rows, "ok", old=[0] + [1] * 399)
    for given, references in (
        ({"margins": {"auc": 0.2}}, scorers(rows, old=good)),
        ({"labels": ["ok"], "metrics": ["mean"]}, nearly),
    ):
        with pytest.raises(FailedPrecondition, match="negative margin"):
            check_winnable(declared(**given), LABELS, rows, references, 0)


@pytest.mark.parametrize(
    ("model", "old"),
    [
        ({"new-1": PERFECT["new-1"]}, OLD),
        (PERFECT | {"new-3": POOR["new-1"]}, OLD),
        (PERFECT, {"old-2": OLD["old-2"]}),
        (PERFECT, OLD | {"old-3": OLD["old-1"]}),
    ],
)
def test_a_dropped_or_added_run_is_incomplete(model, old):
    verdict = outcome(model, old=old).verdict
    assert verdict.overall == "incomplete"
    assert {c.reason for c in verdict.criteria} == {"runs_not_as_pinned"}
    (said,) = obstacles(protocol(), LABELS, HEADLINES, scorers(HEADLINES, model=model, old=old))
    assert "the protocol pins" in said


def test_another_method_never_chooses_among_runs():
    report = outcome(PERFECT, declared(metrics=["f1"]), old=OLD["old-1"])
    assert report.verdict.criteria[0].reason == "runs_not_as_pinned"


def test_a_narrow_win_needs_the_interval_unless_the_protocol_gives_up_error_control():
    narrow = dict.fromkeys(PERFECT, run((25, 0), (10, 5)))
    assert by_place(outcome(narrow))["full", "precision"].shortfall == "too_little_data"
    report = outcome(narrow, protocol(interval=False))
    assert (report.verdict.overall, report.verdict.error_control) == ("pass", "none")
    assert "lucky pass" in sentences(report)[-1]


def test_equal_fractions_hold_and_do_not_beat():
    same = dict.fromkeys(PERFECT, OLD["old-1"])
    found = by_place(outcome(same, protocol(interval=False)))
    assert (found["full", "precision"].result, found["clear", "precision"].result) == (
        "fail",
        "pass",
    )


def test_a_gain_that_equals_the_margin_does_not_beat_it_although_floats_say_so():
    rows = targets([0] * 100, "ok")
    method = {"kind": "runs", "runs": PAIRS[:1], "slices": [FULL], "interval": False}
    terms = declared(labels=["ok"], metrics=["mean"], method=method, margins={"mean": 0.1})
    sealed = scorers(rows, "ok", model={"new-1": [1] * 80 + [0] * 20}, old={"old-1": [0.7] * 100})
    assert judge(terms, rows, sealed).verdict.overall == "fail"


def test_a_run_that_flags_nothing_fails_a_precision_rule():
    report = outcome(PERFECT | {"new-2": [0] * 160})
    assert by_place(report)["clear", "precision"].result == "fail"
    assert "flags nothing" in sentences(report)[3]


def test_an_unanswered_target_takes_the_answer_of_its_own_paired_run():
    model = {name: [*answers[:109], None, *answers[110:]] for name, answers in PERFECT.items()}
    report = outcome(model, protocol(unanswered={}))
    assert report.evidence.runs[1].model_runs == ("0", "1")


def test_a_guard_on_a_slice_with_nothing_to_miss_is_not_a_pass():
    rows = HEADLINES.with_columns(pl.col("label:y") * (pl.col("slice:borderline") == "Yes"))
    report = judge(protocol(), rows, scorers(rows, model=PERFECT, old=OLD))
    assert by_place(report)["clear", "missed"].reason == "single_class"


def test_a_slice_value_that_no_target_has_is_refused_before_any_look():
    with pytest.raises(InvalidArgument, match="slice_value_not_in_dataset"):
        check_targets(protocol([CLEAR | {"where": {"borderline": "false"}}]), LABELS, HEADLINES)


def test_an_equally_good_model_often_beats_by_runs_and_rarely_with_the_interval():
    def runs(random, truth, names):
        hard = random.random(160) < 0.15
        return {name: 1.0 * (truth ^ (hard | (random.random(160) < 0.07))) for name in names}

    terms, results = protocol([FULL], guard=None, resamples=400), []
    for seed in range(200):
        random = np.random.default_rng(seed)
        truth = random.random(160) < 0.3
        rows = targets(truth)
        sealed = scorers(rows, model=runs(random, truth, PERFECT), old=runs(random, truth, OLD))
        results += judge(terms, rows, sealed, seed=seed).verdict.criteria
    assert sum(c.shortfall != "runs_rule" for c in results) > 40
    assert sum(c.result == "pass" for c in results) <= 7
