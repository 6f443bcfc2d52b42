"""Live studies, through the client."""

import io
import json
import zipfile
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import polars as pl
import pytest

import troth
from tests.e2e.console.reading import visitor
from tests.e2e.live import declare, outcomes, population, predictions, report_of, run, start

NOW = datetime.now(UTC)
DAY = timedelta(days=1)


def refused(reason, call, *arguments, **options):
    with pytest.raises(troth.TrothError) as caught:
        call(*arguments, **options)
    assert caught.value.reason == reason, caught.value
    return caught.value.detail


def rollout(http, protocol, digest):
    asked = {"protocol_fingerprint": protocol.protocol_fingerprint, "artifact_digest": digest}
    answer = http.get("/v1/rollouts/argo", params=asked).json()
    return answer["decision"], answer["reason"]


@pytest.fixture(scope="module")
def author(stack):
    with troth.Client(stack.url, stack.tokens["author"]) as client:
        yield client


def test_outcomes_in_any_order_and_batching_give_the_same_report(client):
    protocol, rows = declare(client, looks=3), population(skill=0.5)
    whole, pieces = start(client, protocol), start(client, protocol)
    for study, order in ((whole, rows), (pieces, rows.reverse())):
        client.add_predictions(study, predictions(order), entity="customer")
    client.add_outcomes(whole, outcomes(rows))
    first = report_of(client, whole)
    # Bad news comes sooner.
    for part in rows.sort("churned", descending=True).iter_slices(150):
        client.add_outcomes(pieces, outcomes(part))
    second = report_of(client, pieces)
    assert first.evidence == second.evidence
    assert first.verdict.criteria == second.verdict.criteria
    assert first.verdict.recompute == second.verdict.recompute
    assert (first.verdict.confirmatory, second.verdict.confirmatory) == (True, True)
    assert first.verdict.proved_order == "before_outcomes_supplied"


def test_a_batch_is_one_event_and_is_final(client, author, stack):
    study, rows = start(author), population(60)
    sealed = author.add_predictions(study, predictions(rows[:40]), entity="customer")
    assert (sealed.added, sealed.awaiting, sealed.predictions_awaited) == (40, "predictions", 160)
    assert sealed.next_look_expected_at == sealed.last_sealed_at + 4 * DAY
    again = author.add_predictions(study, predictions(rows[:40].reverse()))
    assert (again.added, again.repeated) == (0, 40)
    assert again.last_batch_position == sealed.last_batch_position
    changed = predictions(rows).with_columns(pl.col("gbdt") + (pl.int_range(60) == 7))
    detail = refused("predictions_already_sealed", author.add_predictions, study, changed)
    assert rows["customer"][7] in detail
    refused("outcomes_with_predictions", author.add_predictions, study, rows)
    refused("column_missing", author.add_predictions, study, predictions(rows).drop("current"))
    refused("role_too_low", author.add_outcomes, study, outcomes(rows[:40]))
    with troth.Client(stack.url, stack.tokens["author2"]) as other:
        refused("role_too_low", other.add_predictions, study, predictions(rows))
        refused("role_too_low", other.stop_study, study)

    refused("outcome_before_prediction", client.add_outcomes, study, outcomes(rows[:50]))
    supplied = client.add_outcomes(study, outcomes(rows[:50]), skip_unsealed=True)
    assert (supplied.added, supplied.left_out, supplied.outcomes_awaited) == (40, 10, 0)
    flipped = outcomes(rows[:40]).with_columns(churned=1 - pl.col("churned"))
    refused("outcome_already_supplied", client.add_outcomes, study, flipped)
    refused("prediction_after_outcome", author.add_predictions, study, predictions(rows))
    assert author.add_predictions(study, predictions(rows[50:])).rows == 50
    assert author.stop_study(study).failed_attempt is False
    refused("study_ended", author.add_predictions, study, predictions(rows[50:]))


def test_a_running_study_gives_no_estimate_and_stopping_it_is_a_failed_attempt(client, http, stack):
    protocol, digest, rows = declare(client, looks=4), uuid4().hex, population(skill=0.5)
    study = start(client, protocol, digest)
    before = set(stack.blobs.rglob("*"))
    running = run(client, study, rows[:100])
    assert (running.status, running.report_id) == ("running", None)
    assert [(it.units, it.decision) for it in running.looks] == [(100, "continue")]
    assert rollout(http, protocol, digest)[0] == "wait"

    timeline = http.get(f"/v1/audit/timeline/{study.study_id}").text
    blobs = [path.read_bytes() for path in set(stack.blobs.rglob("*")) - before if path.is_file()]
    assert "look.taken" in timeline
    assert rows["customer"][0] not in timeline
    look = client.dataset(f"{study.name} look 1")
    with visitor(stack.url, stack.tokens["reader"]) as reader:
        paths = (f"holdouts/{look.dataset_id}", f"ledger?q={study.study_id}", "holdouts", "looks")
        pages = [reader.get(f"/console/{path}").raise_for_status().content for path in paths]
    assert not any(b"improvement" in each for each in (timeline.encode(), *blobs, *pages))
    refused("study_running", client.rows, look, "test", outcomes=True)
    assert http.get(f"/v1/studies/{study.study_id}/batches").json()["reason"] == "study_running"
    refused("dataset_of_study", client.add_model, "peek", look)
    refused("model_of_study", client.evaluate, study.model_id, protocol)

    assert client.stop_study(study).failed_attempt
    [attempt] = http.get("/v1/audit/attempts", params={"model_id": study.model_id}).json()["items"]
    assert (attempt["kind"], attempt["status"], attempt["reason"]) == ("study", "failed", "stopped")
    assert rollout(http, protocol, digest) == ("reject", "study_unfinished")
    retry = run(client, start(client, protocol, digest), population())
    verdict = report_of(client, retry).verdict
    assert (verdict.overall, verdict.artifact_attempt, verdict.protocol_attempt) == ("pass", 2, 2)
    assert retry.looks[0].z_boundary > running.looks[0].z_boundary
    assert rollout(http, protocol, digest)[0] == "advance"
    with visitor(stack.url, stack.tokens["reader"]) as reader:
        assert "sealed before" in reader.get(f"/console/reports/{retry.report_id}").text


def test_a_rollout_trusts_only_predictions_that_a_steward_has_sent(client, author, http):
    protocol, digest, rows = declare(client, 200, looks=1), uuid4().hex, population(200)
    study = start(author, protocol, digest)
    for part in rows.iter_slices(100):
        author.add_predictions(study, predictions(part), entity="customer")
    client.add_outcomes(study, outcomes(rows))
    assert author.study(study, wait=True).overall == "pass"
    assert client.add_predictions(study, predictions(rows[:150])).endorsed_batches == 1
    assert rollout(http, protocol, digest) == ("reject", "references_not_trusted")
    assert client.add_predictions(study, predictions(rows)).endorsed_batches == 1
    assert rollout(http, protocol, digest)[0] == "advance"


def test_rows_wait_to_mature_and_closing_cannot_hurry_them(client):
    study, rows = start(client, maturation_days=0.5), population()
    waiting = run(client, study, rows[:200].filter(churned=1).vstack(rows[200:]))
    assert (waiting.awaiting, waiting.looks) == ("maturity", ())
    assert waiting.next_look_expected_at == waiting.last_sealed_at + DAY / 2
    client.add_predictions(study, predictions(rows[:200].filter(churned=0)))
    assert client.add_outcomes(study, complete_through=NOW + DAY / 2, rest=0).closed == 0
    later = {"complete_through": NOW + 9 * DAY, "rest": 0}
    refused("complete_through_in_future", client.add_outcomes, study, **later)
    refused("unknown_class", client.add_outcomes, study, complete_through=NOW, rest="maybe")


def test_closing_gives_the_rest_a_class_and_an_early_outcome_is_unknown(client):
    study = start(client, looks=1, maturation_days=1e-7, max_unlabelled_share=0.05)
    rows = population().with_columns(
        customer=pl.col("customer").gather(pl.int_range(400) // 2),
        day=pl.lit(NOW - 9 * DAY) + pl.duration(days=pl.int_range(400) % 2),
    )
    client.add_predictions(study, predictions(rows), entity="customer", anchor="day")
    positives = outcomes(rows).filter(churned=1)
    dates = pl.Series("when", [NOW - DAY] * 3 + [NOW + DAY] * 197)
    update = client.add_outcomes(study, positives.with_columns(dates), outcome_at="when")
    assert update.outcomes_awaited == 200
    assert client.add_outcomes(study, complete_through=NOW + DAY / 2, rest=0).closed == 200
    late = outcomes(rows).filter(churned=0).head(5).with_columns(churned=1)
    assert client.add_outcomes(study, late).already_closed == 5
    report = report_of(client, study)
    [support] = report.evidence.support
    assert (support.unlabelled, support.class_targets) == (3, (200, 197))
    assert support.units in (199, 200)
    assert (report.verdict.overall, report.verdict.confirmatory) == ("pass", True)
    assert report.verdict.proved_order == "before_outcomes_occurred"


def test_held_outcomes_are_not_new_and_a_studys_rows_are_spent(client):
    protocol, rows = declare(client), population(800)
    first = run(client, start(client, protocol), rows[:400])
    assert (first.confirmatory, len(first.looks)) == (True, 1)
    judged = client.rows(f"{first.name} look 1", "test")["entity"]
    unjudged = rows[:400].filter(~pl.col("customer").is_in(judged.implode()))

    again = run(client, start(client, max_units=200, looks=1), unjudged)
    assert report_of(client, again).verdict.not_confirmatory_because == ("reused_holdout",)
    old = rows.join(judged.to_frame("customer"), on="customer").sort("churned")[::10][:19]
    few = run(client, start(client, looks=1), rows[400:781].vstack(old))
    assert (few.confirmatory, report_of(client, few).verdict.seen_targets_left_out) == (True, 19)

    labels = {protocol.terms.labels[0]: "churned"}
    dataset = client.add_dataset(
        outcomes(unjudged), name=uuid4().hex, entity="customer", labels=labels
    )
    assert not client.outlook(dataset).fresh
    model = client.add_model("gbdt", dataset)
    refused("study_required", client.evaluate, model, protocol)


def test_a_receipt_recomputes_every_look_and_checks_the_order_of_sealing(client, cli):
    protocol, rows = declare(client, looks=4, margins={"auc": 0.2}), population()
    study = start(client, protocol)
    for part in rows.iter_slices(150):
        client.add_predictions(study, predictions(part), entity="customer")
    client.add_outcomes(study, outcomes(rows).filter(churned=1))
    client.add_outcomes(study, complete_through=NOW + DAY / 2, rest=0)
    study = client.study(study, wait=True)
    key = cli("audit", "key", "show").out.strip()
    bundle = client.receipt(study, "receipt.zip", with_inputs=True)
    verified = troth.verify(bundle, key=key)
    assert verified.ok, verified
    assert f"all {len(study.looks)} look(s)" in verified.steps[-1].detail

    with zipfile.ZipFile(bundle) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    receipt = json.loads(members["receipt.json"])
    dropped = next(it for it in receipt["entries"] if "study.outcomes_supplied" in it["entry"])
    receipt["entries"].remove(dropped)
    for changed, why in (
        (members | {"receipt.json": json.dumps(receipt)}, "entries is left out"),
        ({k: v for k, v in members.items() if k != max(filter(_is_batch, members))}, "batches is"),
    ):
        with zipfile.ZipFile("changed.zip", "w") as forged:
            for name, content in changed.items():
                forged.writestr(name, content)
        found = troth.verify("changed.zip", key=key)
        assert not found.ok
        assert why in found.steps[-1].detail


def _is_batch(name):
    return name.startswith("inputs/batches/")


def test_an_erased_entity_is_left_out_of_every_look_and_of_every_export(stack):
    client = troth.Client(stack.url, stack.token, project=stack.add_project(uuid4().hex))
    http = stack.http(f"{client.project}/steward")
    study, rows = start(client, max_units=200, looks=1), population(200)
    client.add_predictions(study, predictions(rows), entity="customer")
    client.erase(rows["customer"][0])
    client.add_outcomes(study, outcomes(rows[1:]))
    client.add_outcomes(study, complete_through=NOW + DAY / 2, rest="unknown")
    report = report_of(client, study)
    assert (report.verdict.overall, report.evidence.support[0].targets) == ("pass", 199)
    exported = http.get(f"/v1/studies/{study.study_id}/batches").content
    assert zipfile.ZipFile(io.BytesIO(exported)).namelist() == []
    client.close()


def test_a_steward_endorses_a_batch_without_its_erased_rows(stack):
    project, rows = stack.add_project(uuid4().hex), population(60)
    with (
        troth.Client(stack.url, stack.token, project=project) as steward,
        troth.Client(stack.url, stack.tokens[f"{project}/author"], project=project) as author,
    ):
        study = start(author, declare(steward))
        for part in (rows[:1], rows[1:]):
            author.add_predictions(study, predictions(part), entity="customer")
        steward.erase(rows["customer"][:2])
        # An erased row does not stand in for one that is left out.
        assert steward.add_predictions(study, predictions(rows[1:-1])).unendorsed_batches == 1
        assert steward.add_predictions(study, predictions(rows[2:])).unendorsed_batches == 0


def test_a_comparator_that_never_varies_gives_no_pass(client):
    study, rows = start(client, max_units=100, looks=1), population(100).with_columns(current=0.5)
    refused("constant_comparator", run, client, study, rows)
    client.add_predictions(study, predictions(rows[:50]), entity="customer")
    ended = run(client, study, rows)
    assert (ended.status, ended.reason, ended.report_id) == ("failed", "constant_comparator", None)
