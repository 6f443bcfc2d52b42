"""The order rule, repeated requests, and what is never served or appended."""

import polars as pl
import pytest

import troth
from tests.e2e.study import Study, customers, refused, unique
from troth_ledger.canonical import fingerprint


@pytest.fixture
def judged(client):
    study = Study(client).declare()
    study.rows = customers()
    study.judge(study.rows)
    study.request = {"model_id": study.model.model_id, "protocol_id": study.protocol.protocol_id}
    return study


def test_a_protocol_after_the_data_is_refused_however_the_rows_come_again(client, tmp_path):
    study, rows = Study(client), customers()
    client.declare_parts(study.terms)
    first = study.add(rows)
    study.declare()

    disguised = tmp_path / "new quarter.tsv"
    shuffled = rows.sample(fraction=1, shuffle=True, seed=0)
    shuffled.select(y=pl.col("left").str.to_uppercase(), id="customer", extra=1).write_csv(
        disguised, separator="\t"
    )
    again = client.add_dataset(disguised, entity="id", labels={study.label: "y"})

    assert again == first
    with refused("protocol_after_data"):
        study.evaluate(study.seal(rows))
    assert client.holdout_accesses(first) == []


def test_an_extra_field_in_an_evaluation_request_is_refused(client, http, judged):
    answer = http.post("/v1/evaluations", json=judged.request | {"seed": 1, "metrics": ["f1"]})
    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_argument")
    assert "metrics" in answer.json()["detail"]
    assert len(client.evaluations(model=judged.model)) == 1


def test_a_repeated_request_is_the_same_evaluation(client, http, judged):
    first = client.evaluation(judged.model)
    assert client.evaluate(judged.model, judged.protocol) == first
    assert http.post("/v1/evaluations", json=judged.request).json()["audit_id"] == first.audit_id
    assert first.confirmatory
    assert fingerprint(first.report.document()) == first.report_fingerprint
    assert len(client.holdout_accesses(judged.dataset)) == 1
    assert len(client.verdicts(model=judged.model)) == 1


def test_a_report_altered_on_disk_is_not_served(client, stack, judged):
    evaluation = client.evaluation(judged.model)
    digest = evaluation.report_fingerprint.removeprefix("sha256:")
    (blob,) = [path for path in stack.blobs.rglob(f"*{digest[4:]}*") if path.is_file()]
    original = blob.read_bytes()
    altered = original.replace(b'"overall":"pass"', b'"overall":"fail"')
    assert altered != original

    blob.write_bytes(altered)
    try:
        with pytest.raises(troth.DataLoss):
            client.evaluation(evaluation)
    finally:
        blob.write_bytes(original)
    assert client.evaluation(evaluation) == evaluation


@pytest.mark.parametrize(
    ("slip", "named"),
    [
        ({"metrics": ["aucc"]}, "aucc"),
        ({"margins": {"f1": 0.1}}, "f1"),
        ({"margin": {"auc": 0.1}}, "margin"),
        ({"metrics": ["precision@list"]}, "list_size"),
        ({"comparators": []}, "comparator"),
        ({"comparators": ["model"]}, "model"),
        ({"dataset": "no such rows", "order": "before_answers"}, "no such rows"),
    ],
)
def test_a_slip_in_a_declaration_declares_none_of_its_parts(client, slip, named):
    study = Study(client, **slip)
    with pytest.raises(troth.TrothError, match=named):
        study.declare()
    assert client.labels(name=study.label) == []
    assert client.comparators(name=study.comparator) == []


def test_scores_that_miss_targets_are_not_sealed(client):
    study, rows = Study(client).declare(), customers()
    model = client.add_model(unique("model"), study.add(rows))
    with refused("scores_incomplete") as caught:
        client.add_scores(rows[1:], model, column="good")
    assert rows["customer"][0] in caught.value.detail
    with refused("scores_missing"):
        study.evaluate(model)
    assert client.holdout_accesses(study.dataset) == []
    assert study.evaluate(study.seal(rows, name=model.name)).confirmatory


def test_a_withdrawn_protocol_keeps_its_verdicts_and_leaves_its_name(client, judged):
    client.withdraw(judged.name, "The margin was too lenient")
    with refused("protocol_withdrawn"):
        judged.evaluate(judged.seal(judged.rows))
    assert client.evaluation(judged.model).overall == "pass"

    successor = client.declare(judged.terms | {"margins": {"auc": 0.01}})
    assert client.protocol(judged.name) == successor


def test_only_a_frozen_candidate_is_judged(client):
    frozen = {"depth": 3, "weights": "sha256:abc"}
    study, rows = Study(client, candidates=[{"configuration": frozen}]).declare(), customers()
    study.add(rows)
    with refused("candidate_not_frozen"):
        study.evaluate(study.seal(rows))
    model = client.add_model(unique("model"), study.dataset, configuration=frozen)
    client.add_scores(rows, model, column="good")
    assert study.evaluate(model).confirmatory
