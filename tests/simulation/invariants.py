"""What must hold of every ledger. These read its events, and use none of the deciders."""

import re
from collections import Counter, defaultdict

from tests.simulation.actions import WORK
from tests.unit.domain.memory import EVERYTHING
from troth_domain.collections import Stamp


def check_all(world):
    events = world.ledger.events()
    no_more_confirmatory_looks_than_were_paid_for(events, world.overlaps.rows)
    no_event_refers_to_another_project(events)
    each_job_has_one_result(events)
    no_artifact_fails_twice_at_one_alpha(events)
    an_evaluation_judges_all_that_was_sealed_before_it(events)
    a_study_takes_each_look_once_in_turn_and_ends_once(events)
    replay_equals_the_live_state(events, world.store)


def no_more_confirmatory_looks_than_were_paid_for(events, rows):
    paid, holdout_of, looks, receipts, sealed_after = {}, {}, [], {}, {}
    for _, event in events:
        if event.kind == "scores.sealed":
            sealed_after[event.scores_id] = (event, list(receipts))
        if event.kind == "protocol.declared":
            paid[event.protocol_id] = event.terms.looks
        elif event.kind in ("dataset.built", "dataset.linked") and event.holdout_id:
            holdout_of[event.dataset_id] = _holdout(event)
        elif event.kind == "verdict.issued":
            assert event.confirmatory <= receipts[event.access_id].standing.confirmatory
            if event.spent_no_look:
                looks.remove(receipts[event.access_id])
        elif event.kind == "holdout.accessed" and event.partition == "test":
            assert receipts.setdefault(event.access_id, event) is event
            # No look can shape predictions that came before their outcomes.
            if event.standing.confirmatory and not event.standing.proved_order:
                own_scores = [sealed_after[id_] for id_ in event.scores_ids]
                own_scores = [each for each in own_scores if each[0].scorer_id == event.model_id]
                shaping = [each for each in looks if _could_shape(each, own_scores)]
                earlier = [
                    each for each in shaping if _saw(each, event.dataset_id, holdout_of, rows)
                ]
                assert len(earlier) < paid[event.protocol_id]
                own = ("confirmatory", event.protocol_id)
                assert all((each.purpose, each.protocol_id) == own for each in earlier)
                others = [each for each in shaping if each not in earlier]
                seen = set().union(*(_rows_seen(each, holdout_of, rows) for each in others))
                left_out = event.standing.seen_targets_left_out or 0
                assert left_out >= len(seen & rows[event.dataset_id]) or earlier
                assert left_out < 5
            looks.append(event)


def _could_shape(look, scores):
    """`scores` has each score set with the receipts that came before it."""
    return not look.in_steps or any(
        look.access_id in before and not (sealed.in_steps and sealed.scorer_id == look.model_id)
        for sealed, before in scores
    )


def _holdout(event):
    """A name is its project's, and a dataset's id stands for itself."""
    name = event.holdout_id
    return name if name.startswith("dst_") else (event.project, name)


def _saw(look, dataset_id, holdout_of, rows):
    holdout = holdout_of.get(dataset_id, dataset_id)
    if _holdout(look) == holdout or holdout_of.get(look.dataset_id, look.dataset_id) == holdout:
        return True
    return len(_rows_seen(look, holdout_of, rows) & rows[dataset_id]) >= 5


def _rows_seen(look, holdout_of, rows):
    whole = [id_ for id_, name in holdout_of.items() if name == _holdout(look)]
    seen = [look.dataset_id] if look.dataset_id else whole
    return set().union(*(rows.get(id_, ()) for id_ in seen))


def no_artifact_fails_twice_at_one_alpha(events):
    """Each attempt is numbered above every fail of its artifact whose receipt came before it."""
    failed = {e.access_id for _, e in events if e.kind == "verdict.issued" and e.overall == "fail"}
    # A study is one attempt, from its first look. That failed if the study was stopped, or failed.
    lost = {
        getattr(e, "study_id", None)
        for _, e in events
        if e.kind == "study.stopped" or (e.kind == "verdict.issued" and e.overall == "fail")
    }
    looks = {e.dataset_id: e for _, e in events if e.kind == "study.look_opened"}
    artifacts, fails = {}, Counter()
    for _, event in events:
        look = looks.get(event.dataset_id) if event.kind == "holdout.accessed" else None
        if look and look.look > 1:
            continue
        if event.kind == "model.registered" and event.version:
            artifacts[event.model_id] = (event.project, event.name, event.version)
        elif event.kind == "holdout.accessed" and event.standing.confirmatory:
            artifact = artifacts.get(event.model_id, event.access_id)
            assert (event.standing.artifact_attempt or 1) > fails[artifact]
            fails[artifact] += look.study_id in lost if look else event.access_id in failed


def no_event_refers_to_another_project(events):
    """An id belongs to the project of the first event that is about it."""
    owners = {}
    for entry, event in events:
        owners.setdefault(entry.subject, event.project)
        named = re.findall(r"[a-z]{3}_[0-9a-f]{32}", f"{entry.aggregate} {entry.data}")
        assert {owners.get(id_, event.project) for id_ in named} == {event.project}, entry


_LETTERS = {"requested": "R", "failed": "F", "completed": "S", "built": "S", "issued": "S"}


def each_job_has_one_result(events):
    """Each launch fails or hands over to a scoring worker (W), but for a last one that succeeds."""
    stories = defaultdict(str)
    for entry, event in events:
        noun, verb = event.kind.split(".")
        if noun in (*WORK, "verdict", "scoring"):
            letter = _LETTERS.get(verb, "")
            stories[entry.subject] += letter.replace("R", "W") if noun == "scoring" else letter
    for story in stories.values():
        assert re.fullmatch(r"S|(RW?F|RW)*(RS|RW?F)", story), story


def an_evaluation_judges_all_that_was_sealed_before_it(events):
    sealed, replaced = [], set()
    for _, event in events:
        if event.kind == "scores.sealed":
            sealed.append(event)
            replaced.update(event.replaces or ())
        elif event.kind in ("evaluation.requested", "trial.requested"):
            assert list(event.scores_ids) == sorted(
                each.scores_id
                for each in sealed
                if (each.dataset_id, each.split) == (event.dataset_id, event.split)
                and each.scores_id not in replaced
                and (each.scorer_id == event.model_id or each.scorer_id.startswith("cmp_"))
            )
    assert max(Counter(each.scores_id for each in sealed).values(), default=1) == 1


def a_study_takes_each_look_once_in_turn_and_ends_once(events):
    """Opened (O), then continued (C) or ended (E) with a verdict (V), unless it is stopped (S)."""
    stories, plans, rows, settled = defaultdict(str), {}, Counter(), defaultdict(Counter)
    for _, event in events:
        id_ = getattr(event, "study_id", None)
        if event.kind == "study.started":
            assert plans.setdefault(id_, event) is event
        elif event.kind == "study.predictions_sealed":
            assert event.first_row == rows[id_]
            rows[id_] += event.rows
        elif event.kind == "study.outcomes_supplied":
            settled[id_].update(dict(enumerate(event.settled)))
        elif event.kind == "study.look_opened":
            assert event.look == stories[id_].count("O") + 1
            known = sum(settled[id_][look] for look in range(event.look))
            assert rows[id_] >= plans[id_].look_units[event.look - 1] == known
            stories[id_] += "O"
        elif event.kind == "look.taken":
            assert event.look == stories[id_].count("O")
            stories[id_] += "C" if event.decision == "continue" else "E"
        elif event.kind == "study.stopped":
            assert event.failed_attempt == ("O" in stories[id_])
            stories[id_] += "S"
        elif event.kind == "verdict.issued" and id_:
            stories[id_] += "V"
    for story in stories.values():
        assert re.fullmatch("(OC)*(O?S?|OEV?)", story), story


def replay_equals_the_live_state(events, store):
    """The live records were stored as JSON between batches. These never leave Python."""
    replayed = defaultdict(dict)
    for entry, event in events:
        stamp = Stamp(entry.id, entry.position, entry.time, entry.actor, entry.hash)
        for collection in EVERYTHING.by_kind[event.kind]:
            if id_ := collection.id_of(event):
                before = replayed[collection].get(id_)
                replayed[collection][id_] = collection.evolve(before, event, stamp)
    assert replayed == {each: records for each, records in store.records.items() if records}
