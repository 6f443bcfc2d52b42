"""Subscribers get each verdict once and in order, also those issued while they were away."""

import json
import os
import subprocess
import sys
from itertools import islice

import nats
import pytest

import troth
from tests.e2e.study import Study, customers, refused, unique


@pytest.fixture
def study(client):
    study = Study(client).declare()
    study.rows = customers()
    study.add(study.rows)
    study.subject = f"troth.events.verdict.issued.*.*.{study.protocol.protocol_id}"
    return study


def issue(study, column="good"):
    model = study.seal(study.rows, column)
    return study.client.evaluate(model, study.protocol, anyway=True)


async def test_plain_nats_py_gets_one_cloudevent_a_verdict_though_it_was_away(stack, study):
    durable = unique("deployer")

    async def collect():
        async with await nats.connect(stack.nats_url) as connection:
            consumer = await connection.jetstream().pull_subscribe(study.subject, durable=durable)
            messages = []
            while not messages or messages[-1].metadata.num_pending:
                messages += await consumer.fetch(1, timeout=20)
                await messages[-1].ack_sync(timeout=20)
            return messages

    issued = [issue(study)]
    messages = await collect()
    issued += [issue(study), issue(study, "noise")]
    study.client.evaluate(issued[0].model_id, study.protocol)
    issued += [issue(study)]
    while len(messages) < len(issued):
        messages += await collect()

    outcomes = ["confirmatory.pass", "exploratory.pass", "exploratory.fail", "exploratory.pass"]
    assert [message.subject for message in messages] == [
        f"troth.events.verdict.issued.{outcome}.{study.protocol.protocol_id}"
        for outcome in outcomes
    ]
    for message, evaluation in zip(messages, issued, strict=True):
        event = json.loads(message.data)
        assert message.headers["Content-Type"] == "application/cloudevents+json"
        assert (event["specversion"], event["type"]) == ("1.0", "troth.verdict.issued.v1")
        assert event["sequence"] == f"{message.metadata.sequence.stream:020}"
        for field in ("report_id", "report_fingerprint", "model_id", "dataset_id", "confirmatory"):
            assert event["data"][field] == getattr(evaluation, field)


def test_a_bookmark_resumes_at_the_event_whose_handling_was_cut_short(stack, study, tmp_path):
    issued = [issue(study).report_id for _ in range(3)]

    def follow(count):
        events = troth.subscribe(study.subject, bookmark=tmp_path / "place", url=stack.nats_url)
        return [event.subject for event in islice(events, count)]

    assert follow(2) == issued[:2]
    assert follow(2) == issued[1:]
    with refused("bookmark_of_another_subject"):
        troth.subscribe(bookmark=tmp_path / "place", url=stack.nats_url)


def test_a_bookmark_from_another_ledger_is_an_error_and_not_a_gap(stack, study, tmp_path):
    issue(study)
    place = {"subject": study.subject, "position": 1, "hash": "0" * 64}
    (tmp_path / "place").write_text(json.dumps(place))
    with refused("another_ledger"):
        next(iter(troth.subscribe(study.subject, bookmark=tmp_path / "place", url=stack.nats_url)))


def test_a_wrong_password_is_an_error_that_does_not_show_it(stack):
    with refused("stream_unreachable") as caught:
        next(iter(troth.subscribe(url=stack.nats_url.replace("@", "wrong@"))))
    assert "Authorization" in caught.value.detail
    assert "wrong" not in caught.value.detail


def test_a_program_that_still_holds_a_subscription_can_end(stack, study):
    program = "import troth; held = iter(troth.subscribe('troth.events.>')); print(next(held).id)"
    environment = os.environ | {"TROTH_NATS_URL": stack.nats_url}
    ran = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, timeout=60
    )
    assert (ran.returncode, ran.stdout[:4], ran.stderr) == (0, "evt_", "")
