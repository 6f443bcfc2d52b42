"""A study's looks: when each stops, what it tells, and that its report recomputes."""

import numpy as np
import polars as pl
import pytest

from tests.unit.judging import building
from tests.unit.judging.building import FIRST_LOOK, LABELS, churn, declared, scorers, targets
from troth_contracts.errors import DataLoss, InvalidArgument
from troth_contracts.report import Basis, Standing
from troth_domain.attempts import terms_at_attempt
from troth_judging.looks import take_look
from troth_judging.measuring import measure
from troth_judging.recomputing import recompute
from troth_judging.verdict import conclude
from troth_ledger.canonical import fingerprint
from troth_reports.formatting import interval
from troth_reports.verdict.html import report_html
from troth_reports.verdict.terminal import report_text


def study(max_units=500, looks=5, **given):
    plan = {"max_units": max_units, "looks": looks}
    return declared(order="before_outcomes", sequential=plan, **given)


def rows_of(terms, truth, **columns):
    plan = terms.sequential
    ends = [plan.units_at(look) for look in range(1, plan.looks + 1)]
    return targets(truth, look=np.searchsorted(ends, range(len(truth)), "right") + 1, **columns)


def run(terms, rows, sealed, standing=FIRST_LOOK):
    """The looks that are taken, and the report."""
    taken, now = [], terms_at_attempt(terms, standing.artifact_attempt)
    for number in range(1, terms.sequential.looks + 1):
        look, measurement = take_look(now, LABELS, rows, sealed, 0, look=number)
        taken.append(look)
        assert (measurement is None) == (look.decision == "continue")
        if measurement:
            basis = Basis(protocol_fingerprint=fingerprint(terms.document()))
            report = conclude(terms, LABELS, measurement, standing, basis)
            assert report.verdict.overall == look.decision
            return taken, report
    raise AssertionError("The last look must decide.")


def churn_study(model, old, standing=FIRST_LOOK, **given):
    terms, (truth, good, weak) = study(**given), churn(1000)
    noisy = weak + np.random.default_rng(1).normal(0, 0.02, 1000)
    values = {"good": good, "weak": weak, "noisy": noisy}
    rows = rows_of(terms, truth)
    sealed = scorers(rows, model=values[model], old=values[old])
    return *run(terms, rows, sealed, standing), rows, sealed


def test_a_better_model_passes_early_at_that_looks_level():
    taken, report, _, _ = churn_study("good", "weak")
    assert [(look.units, look.decision) for look in taken] == [(100, "continue"), (200, "pass")]
    assert [round(look.z_boundary, 4) for look in taken] == [4.8769, 3.3570]
    assert report.evidence.level == pytest.approx(1 - 0.000788, abs=1e-6)
    assert [look.without_figures() for look in report.evidence.looks] == taken
    assert report.evidence.looks[-1].comparisons == report.evidence.comparisons
    assert report.verdict.criteria[0].units == 200


def test_a_worse_model_fails_early_and_an_equal_one_only_at_the_end():
    taken, report, _, _ = churn_study("weak", "good")
    assert (len(taken), report.verdict.criteria[0].shortfall) == (2, "worse")
    taken, report, _, _ = churn_study("noisy", "weak")
    assert [look.decision for look in taken] == ["continue"] * 4 + ["fail"]


def test_one_look_is_the_plain_measurement():
    _, report, rows, sealed = churn_study("good", "weak", looks=1, max_units=1000)
    plain = measure(declared(), LABELS, rows, sealed, 0).evidence
    assert report.evidence.model_copy(update={"looks": None}) == plain


def test_a_later_attempt_spends_its_smaller_alpha():
    second = Standing(confirmatory=True, artifact_attempt=2)
    taken, report, rows, sealed = churn_study("good", "weak", second)
    assert taken[0].z_boundary > 7
    assert recompute(report, rows, sealed) == []


def test_recomputing_replays_every_look():
    _, report, rows, sealed = churn_study("good", "weak")
    assert recompute(report, rows, sealed) == []
    swapped = rows.with_columns(pl.col("look").replace({1: 2, 2: 1}))
    assert any("looks[0]" in line for line in recompute(report, swapped, sealed))


def test_a_study_cannot_be_concluded_at_the_plain_level():
    _, report, rows, sealed = churn_study("good", "weak")
    plain = measure(report.terms, LABELS, rows, sealed, 0)
    looks = (report.evidence.looks[0].model_copy(update={"alpha": 0.05, "decision": "pass"}),)
    peek = plain.model_copy(update={"evidence": plain.evidence.model_copy(update={"looks": looks})})
    for measurement in (plain, peek):
        with pytest.raises(DataLoss):
            conclude(report.terms, LABELS, measurement, FIRST_LOOK, report.evaluation_basis)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"sequential": None}, "sequential_required"),
        ({"order": "before_data"}, "sequential_needs_before_outcomes"),
        ({"looks": 2}, "looks_outside_sequential"),
        ({"sequential": {"max_units": 19}}, "max_units_too_small"),
    ],
)
def test_terms_that_are_no_study_are_refused(given, reason):
    with pytest.raises(InvalidArgument) as refusal:
        declared(**{"order": "before_outcomes", "sequential": {"max_units": 100}} | given)
    assert refusal.value.reason == reason


def test_other_terms_keep_their_fingerprint():
    assert "sequential" not in building.terms().document()


@pytest.fixture(scope="module")
def early_pass():
    """It passes at look 2 of 5."""
    terms, (truth, good, weak) = study(300), churn(300)
    rows = rows_of(terms, truth)
    standing = Standing(confirmatory=True, proved_order="before_outcomes_supplied")
    return run(terms, rows, scorers(rows, model=good, old=weak), standing)[1]


def test_the_report_shows_the_path_and_what_an_early_stop_is_worth(early_pass):
    text, page = " ".join(report_text(early_pass).split()), report_html(early_pass)
    for shown in (text, page):
        assert "ended at look 2 of 5, on 120 of 300 rows" in shown
        assert "An early stop flatters the estimate" in shown
        assert "sealed before its outcome was supplied" in shown
        for look in early_pass.evidence.looks:
            assert f"{look.z_boundary:.4f}" in shown
            assert interval(look.comparisons[0].ci) in shown
    assert "Improvement, by rows at each look" in page


def test_a_study_that_runs_to_its_end_claims_no_early_stop():
    assert "early stop" not in report_text(churn_study("noisy", "weak")[1])
    assert "look" not in report_text(churn_study("good", "weak", looks=1)[1])


def last_boundary(terms, truth, **columns):
    """Of a study of scorers that are alike, which therefore goes on to its end."""
    order = np.argsort(columns["entity"], kind="stable") if "entity" in columns else slice(None)
    rows, noise = rows_of(terms, truth, **columns)[order], churn(len(truth), seed=5)
    sealed = scorers(rows, model=noise[1], old=noise[2])
    look, measurement = take_look(terms, LABELS, rows, sealed, 0, look=5)
    for earlier in measurement.evidence.looks[:-1]:
        again, _ = take_look(terms, LABELS, rows, sealed, 0, look=earlier.look)
        assert again == earlier.without_figures()
    return round(look.z_boundary, 4)


def test_a_boundary_rises_only_where_later_rows_carry_more():
    quick = {"method": {"resamples": 100}}
    terms, truth, row = study(2000, **quick), churn(2000)[0], np.arange(2000)
    late = row >= 1600
    assert last_boundary(terms, truth, entity=[f"c{n % 700:04}" for n in row]) == 2.0310
    assert last_boundary(terms, truth, entity=[f"c{n // 4:04}" for n in row]) == 2.0310
    crowded = [f"c{n:04}" for n in np.where(late, row // 20 * 20, row)]
    assert last_boundary(terms, truth, entity=crowded) > 2.15
    assert last_boundary(terms, truth * (late | (row % 5 == 0))) > 2.1
    sliced = study(2000, criteria=[{"metric": "auc", "each": "region", "margin": -1e-3}], **quick)
    region = np.where(late | (row % 8 == 0), "north", "south")
    assert last_boundary(sliced, truth, **{"slice:region": region}) > 2.1


def test_a_look_alone_is_the_same_without_its_measurement_and_in_any_order_of_scores():
    taken, report, rows, sealed = churn_study("good", "weak")
    terms, last = study(), taken[-1]
    alone = take_look(terms, LABELS, rows, sealed, 0, look=last.look, decision_only=True)
    assert alone == (last, None)
    turned = {name: {"": runs[""].reverse()} for name, runs in sealed.items()}
    _, joined = take_look(terms, LABELS, rows, turned, 0, look=last.look)
    assert joined.evidence.looks == report.evidence.looks
