"""Drawing the units that people mark, and sealing their marks."""

from functools import partial

from tests.unit.domain import commands as the
from tests.unit.domain.test_deciders import Study, evaluating, sealing
from troth_contracts.datasets import ScoresSealed
from troth_contracts.evaluations import EvaluationRequested
from troth_contracts.human_checks import HumanCheckDrawn
from troth_domain import human_checks
from troth_domain.human_checks import HUMAN_CHECKS
from troth_protocol_registry.handlers.human_checks import load_draw, load_marks


def drawing(study, key, model_id=None):
    command = the.draw(study.protocol_id, model_id or study.model_id, key)
    return study.history.when(human_checks.draw, command, partial(load_draw, command.request))


def candidate(study, name):
    study.history.also(model := the.model(study.dataset_id, name))
    sealing(study.history, the.seal(model.model_id, study.dataset_id)).then(ScoresSealed)
    return model.model_id


def test_a_subset_is_drawn_once_and_its_first_marks_are_final():
    drawing(Study(), 1).refused("human_check_not_declared")
    study = Study(the.with_human_check(the.declare()))
    (drawn,) = drawing(study, 1).then(HumanCheckDrawn)
    drawing(study, 2).then()
    evaluating(study.history, study.request).refused("human_marks_missing")
    check = study.history.record(HUMAN_CHECKS, drawn.human_check_id)

    def marking(marks):
        load = partial(load_marks, check)
        return study.history.when(human_checks.seal_marks, the.mark(check, marks), load)

    (marks,) = marking("first").then(ScoresSealed)
    marking("first").then()
    marking("second").refused("marks_already_sealed")
    (requested,) = evaluating(study.history, study.request).then(EvaluationRequested)
    assert set(requested.scores_ids) == {*drawn.scores_ids, marks.scores_id}


def test_a_key_serves_only_scores_that_were_sealed_before_it_was_known():
    study = Study(the.with_human_check(the.declare()))
    together, also_together = candidate(study, "b"), candidate(study, "c")
    (first,) = drawing(study, 1).then(HumanCheckDrawn)
    later = candidate(study, "d")
    keys = [
        drawing(study, key, model_id).then(HumanCheckDrawn)[0].key
        for key, model_id in ((2, together), (3, later))
    ]
    assert keys == [first.key, f"{3:032x}"]
    assert drawing(study, 4, also_together).then(HumanCheckDrawn)[0].key == first.key
