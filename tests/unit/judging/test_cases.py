"""Small inputs that evaluation tools are known to get wrong."""

import numpy as np
import pytest
from pydantic import ValidationError

import troth
from tests.unit.judging.building import criterion, declared, judge, scorers, targets, terms
from troth_judging.verdict import overall

LIST_OF_TWO = {"metrics": ["precision@list"], "list_size": 2}


def value(truth, model, **settings):
    return troth.compare(truth, model, {"old": [0.5] * len(truth)}, **settings).criteria[0].model


def test_pairing_finds_a_gain_that_two_separate_intervals_miss():
    model, old = [1] * 70 + [0] * 30, [1] * 60 + [0] * 40
    by = {
        method: troth.compare(None, model, {"old": old}, objective="maximize", method=method)
        for method in ("paired_t", "mcnemar", "bootstrap")
    }
    assert {result.overall for result in by.values()} == {"pass"}
    assert by["paired_t"].criteria[0].improvement == pytest.approx(0.10)
    assert by["paired_t"].criteria[0].ci == pytest.approx((0.040, 0.160), abs=5e-4)
    assert by["mcnemar"].criteria[0].p_value == pytest.approx(0.00195, abs=5e-6)


def test_repeated_rows_are_not_more_units():
    entities = np.repeat(list("abcd"), 25)
    model = np.repeat([1, 1, 1, 0], 25)
    result = troth.compare(None, model, {"old": [0] * 100}, entities=entities, objective="maximize")
    assert (result.criteria[0].units, result.criteria[0].reason) == (4, "too_few_units")


def test_unanswered_cases_are_never_left_out_of_the_count():
    rows, model = targets([1] * 5 + [0] * 5), [1, 1, 1, 0, None, 0, 0, 0, 1, None]
    small = {"metrics": ["accuracy"], "min_units": 5, "min_class_units": 2}
    plain = criterion(declared(**small), rows, model=model, old=[0] * 10)
    assert (plain.result, plain.reason, plain.model) == ("not_evaluated", "missing_scores", None)
    fallback = declared(**small, unanswered={"max_share": 0.2})
    filled = criterion(fallback, rows, model=model, old=[0] * 10)
    assert (filled.model, filled.unanswered) == (0.7, 2)


@pytest.mark.parametrize("metric", ["auc", "average_precision"])
def test_the_named_class_is_positive_whatever_its_place_in_the_alphabet(metric):
    truth = ["churn", "stay", "stay", "stay"]
    assert value(truth, [0.9, 0.3, 0.2, 0.1], positive="churn", metrics=metric) == 1


def test_a_bad_auc_is_never_flipped():
    assert value([1, 1, 0, 0], [0.1, 0.3, 0.2, 0.9]) == 0.25


def test_ties_across_the_cut_are_shared_unless_the_keys_are_to_decide():
    truth, model = [1, 1, 0, 0, 0, 0], [0.9, 0.5, 0.5, 0.5, 0.1, 0.1]
    assert value(truth, model, **LIST_OF_TWO) == pytest.approx(2 / 3)
    assert value(truth, model, **LIST_OF_TWO, ties="entity_key", entities=list("abcdef")) == 1


def test_a_constant_score_has_no_lift_although_the_positives_have_the_lowest_keys():
    rows = targets([1] * 20 + [0] * 180)
    found = criterion(declared(metrics=["lift@10pct"]), rows, model=[0.3] * 200, old=[0.1] * 200)
    assert found.model == pytest.approx(1)
    assert found.result != "pass"


def test_tiny_scores_are_not_binned():
    assert value([0, 0, 1, 1], [1e-9, 2e-9, 3e-9, 4e-9]) == 1


@pytest.mark.parametrize(("positives", "reason"), [(1, "too_few_units"), (0, "single_class")])
def test_a_class_that_is_nearly_or_wholly_absent_gives_no_verdict(positives, reason):
    truth = [1] * positives + [0] * (50 - positives)
    result = troth.compare(truth, np.linspace(1, 0, 50), {"old": np.linspace(0, 1, 50)})
    assert (result.overall, result.criteria[0].reason) == ("incomplete", reason)


def test_nothing_to_judge_is_never_green():
    with pytest.raises(ValidationError):
        terms(metrics=[])
    for arguments in (
        ([], [], {"old": []}),
        ([0, 1], [0, 1], {}),
        ([0, 1], [0, 1], {"a": [1, 0]}, []),
    ):
        with pytest.raises(troth.InvalidArgument):
            troth.compare(*arguments)
    assert overall([]) == "incomplete"
    rows = targets([0, 1] * 20)
    sealed = scorers(rows, model=[0, 1] * 20, old=[0] * 40)
    sealed["model"][""] = sealed["model"][""].clear()
    assert judge(declared(), rows, sealed).verdict.overall == "incomplete"


def test_billions_of_pairs_do_not_overflow():
    assert value(np.repeat([0, 1], 50_000), np.zeros(100_000), resamples=100) == 0.5


@pytest.mark.parametrize("method", ["bootstrap", "mcnemar", "paired_t"])
def test_twenty_shared_successes_do_not_prove_non_inferiority(method):
    settings = {"objective": "maximize", "margins": -0.01, "method": method}
    assert troth.compare(None, [1] * 20, {"old": [1] * 20}, **settings).overall != "pass"
