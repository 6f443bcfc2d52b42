"""Given a study's events, when a command, then these events."""

from datetime import timedelta
from functools import partial

import pytest

from tests.unit.domain import commands as the
from tests.unit.domain.commands import AUTHOR, OTHER, SERVICE, STEWARD
from tests.unit.domain.memory import EPOCH, given
from troth_contracts.datasets import DatasetBuilt, ModelRegistered, ScoresSealed
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.studies import LookOpened, LookTaken, StudyStarted, StudyStopped
from troth_domain import labels, protocols, studies
from troth_domain.sequential import check_sequential
from troth_domain.studies import STUDIES, AddBatch, AnswerLook, OpenLook, StopStudy
from troth_ledger.canonical import content_id
from troth_protocol_registry.handlers.studies import load_start
from troth_runtime.commands import loader

LATER = EPOCH + timedelta(days=1)


def starting(declaration, history=None, **fields):
    history = history or given(the.LABEL, the.CURRENT, *protocols.declare(declaration, None))
    command = the.start_study(declaration, **fields)
    return history, history.when(studies.start, command, partial(load_start, command))


class March:
    """Its looks take 34, 67 and 100 rows."""

    def __init__(self):
        self.history, start = starting(the.declare_study())
        self.id = start.then(ModelRegistered, StudyStarted)[1].study_id

    study = property(lambda self: self.history.record(STUDIES, self.id))

    def when(self, decide, command):
        return self.history.when(decide, command, loader(STUDIES, self.id))

    def given(self, rows, settled):
        self.history.also(the.predictions(self.study, rows))
        self.history.also(the.outcomes(self.study, settled))
        return self

    def opening(self, look):
        command = OpenLook(SERVICE, look, LATER, the.look_tables(self.study, look))
        return self.when(studies.open_look, command)

    def taken(self, look, decision="continue"):
        ids = {"study_id": self.id, "access_id": content_id("acc", look)}
        ids["report_id"] = None if decision == "continue" else content_id("rpt", look)
        return LookTaken(**ids, look=look, units=34, z_boundary=3, alpha=0.01, decision=decision)


OPENED = (DatasetBuilt, ScoresSealed, ScoresSealed, LookOpened)


def test_a_name_is_one_studys_and_only_a_sequential_protocol_has_any():
    history = March().history
    starting(the.declare_study(), history)[1].then()
    starting(the.declare_study(), history, model="forest")[1].refused("study_name_taken")
    starting(the.declare())[1].refused("protocol_not_for_study")


@pytest.mark.parametrize("terms", [{"arms": ["linear"]}, {"holdout_id": "q1"}])
def test_a_study_has_no_train_rows_and_no_holdout(terms):
    with pytest.raises(InvalidArgument, match="term_not_for_study"):
        the.declare_study(**terms)


@pytest.mark.parametrize(
    ("task", "metric", "looks"),
    [("binary", "missed", 2), ("binary", "recall@list", 2), ("regression", "mase", 1)],
)
def test_a_study_takes_no_metric_that_a_part_of_its_rows_would_flatter(task, metric, looks):
    terms = ProtocolTerms(
        name="shadow",
        provenance="fixture",
        labels=["y"],
        criteria=[{"metric": metric, "at_most": 0.5}],
        order="before_outcomes",
        sequential={"max_units": 1000, "looks": looks},
    )
    with pytest.raises(InvalidArgument, match=f"term_not_for_study.*{metric}"):
        check_sequential(terms, {"y": Label(name="y", task=task)})


def test_a_batch_that_was_checked_before_another_came_is_not_added():
    march = March()
    first, rival = (AddBatch(AUTHOR, the.predictions(march.study, rows)) for rows in (5, 6))
    march.when(studies.add_batch, AddBatch(OTHER, first.event)).refused("role_too_low")
    march.when(studies.add_batch, first).then(first.event)
    march.when(studies.add_batch, rival).then()
    outcomes = the.outcomes(march.study, [5, 0, 0])
    march.when(studies.add_batch, AddBatch(AUTHOR, outcomes)).refused("role_too_low")
    march.when(studies.add_batch, AddBatch(STEWARD, outcomes)).then(outcomes)


def test_later_rows_outcomes_never_stand_in_for_a_looks_own():
    march = March().given(100, [33, 33, 33])
    march.opening(1).then()
    assert studies.progress(march.study, LATER).outcomes_awaited == 1
    march.history.also(the.outcomes(march.study, [1, 0, 0]))
    march.opening(2).then()
    march.opening(1).then(*OPENED)
    march.opening(1).then()
    march.opening(2).then()
    march.when(studies.answer_look, AnswerLook(SERVICE, march.taken(1))).then(LookTaken)
    march.when(studies.answer_look, AnswerLook(SERVICE, march.taken(1, "pass"))).then()
    march.opening(2).then(*OPENED)


def test_stopping_is_a_failed_attempt_from_the_first_look_and_impossible_after_the_last():
    march = March().given(34, [34, 0, 0])
    march.opening(1).then(*OPENED)
    [stopped] = march.when(studies.stop, StopStudy(AUTHOR)).then(StudyStopped)
    assert stopped.failed_attempt
    march.when(studies.answer_look, AnswerLook(SERVICE, march.taken(1, "pass"))).then()

    march = March().given(34, [34, 0, 0])
    march.opening(1).then(*OPENED)
    march.history.also(march.taken(1, "fail"))
    march.when(studies.stop, StopStudy(STEWARD)).refused("study_decided")


def test_the_record_does_not_grow_with_the_batches():
    march, sizes = March(), []
    for _ in range(30):
        sizes.append(len(march.given(1, [1, 0, 0]).study.model_dump_json()))
    assert sizes[-1] == sizes[10]


@pytest.mark.parametrize(("days", "version"), [(30, 1), (30.0, 1), (0, 1), (0.25, 2)])
def test_only_a_fraction_of_a_day_changes_how_a_label_is_stored(days, version):
    label = Label(name="churned", task="binary", maturation_days=days)
    assert labels.declared(label, "default").earliest_version() == version
    assert label.horizon_days == days
