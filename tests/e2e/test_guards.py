"""Every route under every role, and requests that must be refused with nothing appended."""

import json
import re
from pathlib import Path

import pytest

from tests.e2e.study import Study, customers, refused, unique
from troth import Client
from troth_contracts.topology import ROUTE_PREFIXES

ROLES = ["reader", "author", "steward", "admin"]
PATHS = json.loads((Path(__file__).parents[2] / "contracts/openapi.json").read_text())["paths"]
ROUTES = [f"{method.upper()} {path}" for path, methods in PATHS.items() for method in methods]
EXCEPTIONS = {
    "reader": ["POST /v1/rollouts/flagger"],
    "author": [
        "GET /v1/datasets/{dataset_id}/rows",
        "GET /v1/datasets/{dataset_id}/events",
        "GET /v1/baselines/quarantines/{quarantine_id}/cases",
        *(route for route in ROUTES if "/scoring" in route),
    ],
    "steward": [
        "POST /v1/datasets",
        "POST /v1/snapshots",
        "POST /v1/erasures",
        "POST /v1/files/copies",
        "POST /v1/human-checks",
        "POST /v1/human-checks/{human_check_id}/marks",
        "GET /v1/human-checks/{human_check_id}/rows",
        "POST /v1/studies/{study_id}/outcomes",
        "POST /v1/studies/{study_id}/close",
        "GET /v1/studies/{study_id}/batches",
        "GET /v1/datasets/{dataset_id}/table",
        "GET /v1/scores/{scores_id}/rows",
        "GET /v1/evaluations/{report_id}/safeguards/{arm}",
    ],
    "admin": [
        "POST /v1/projects",
        "POST /v1/files/gc",
        *(route for route in ROUTES if "/v1/audit/restore" in route),
    ],
}


def least_role(route):
    """Otherwise, a reader reads and an author writes."""
    named = [role for role, routes in EXCEPTIONS.items() if route in routes]
    return named[0] if named else "reader" if route.startswith("GET") else "author"


def head(http):
    return http.get("/v1/audit/checkpoint").text.splitlines()[1]


def test_every_route_needs_a_token_and_its_least_role(stack):
    clients, wrong = {role: stack.http(role) for role in ROLES}, []
    for route in ROUTES:
        method, path = re.sub(r"{\w+}", "x", route).split()
        for token in ("", "Bearer guess", f"Basic {stack.token}"):
            refusal = clients["reader"].request(method, path, headers={"Authorization": token})
            assert (refusal.status_code, refusal.json()["code"]) == (401, "unauthenticated"), route
        for role, http in clients.items():
            # An admin's restore would act on the ledger that the other tests share.
            if role != "admin" or least_role(route) != "admin":
                status = http.request(method, path, json={}).status_code
                allowed = ROLES.index(role) >= ROLES.index(least_role(route))
                if (status != 403) != allowed or status >= 500:
                    wrong.append((route, role, status))
    assert wrong == []


def test_an_ingress_knows_which_service_has_each_route():
    assert {path.split("/")[2] for path in PATHS} == set(sum(ROUTE_PREFIXES.values(), ()))


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (b'{"name": "a", "name": "b"}', 422, "duplicate_key"),
        (b'{"name": "a", "configuration": NaN}', 422, "invalid_number"),
        (b'{"name": "a", "configuration": 1e999}', 422, "invalid_number"),
        (b'{"name": "a", "configuration": 9007199254740992}', 422, "invalid_number"),
        (b'{"name": "a", "configuration": "\\u0000"}', 422, "invalid_text"),
        (b'{"name": "a", "configuration": {"\\ud800": 1}}', 422, "invalid_text"),
        (b'{"name": "a", "colour": "red"}', 422, "invalid_request"),
        (b'{"name": "a"', 422, "invalid_json"),
        (b"\xff\xfe\xfd", 422, "invalid_json"),
        (b"", 422, "invalid_request"),
        (b"[" * 40 + b"]" * 40, 413, "json_too_deep"),
        (b"[" * 100_000, 413, "json_too_deep"),
        (b'{"name": "a", "configuration": "%s"}' % (b"x" * 70_000), 413, "event_too_large"),
        (b" " * (2**20 + 1), 413, "body_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_gets_a_problem_and_appends_nothing(http, body, status, reason):
    before = head(http)
    answer = http.post("/v1/comparators", content=body)
    assert (answer.status_code, answer.json()["reason"]) == (status, reason)
    assert answer.headers["content-type"] == "application/problem+json"
    assert head(http) == before


def test_a_list_pages_newest_first_and_refuses_an_unknown_filter(http):
    name = unique('it\'s 100% "text"; --')
    made = [http.post("/v1/comparators", json={"name": name, "configuration": n}) for n in range(3)]
    first = http.get("/v1/comparators", params={"name": name, "limit": 2}).json()
    rest = http.get("/v1/comparators", params={"name": name, "cursor": first["next_cursor"]}).json()
    assert first["items"] + rest["items"] == [each.json() for each in reversed(made)]
    assert rest["next_cursor"] is None
    assert http.get("/v1/comparators", params={"nmae": name}).status_code == 422


def test_scores_that_belong_elsewhere_are_refused(client, http):
    study, other, rows = Study(client).declare(), Study(client).declare(), customers()
    model = client.add_model(unique("model"), study.add(rows))
    other.add(customers())
    scores = {"table": client.upload(rows), "column": "good"}
    before = head(http)
    with refused("model_not_on_dataset"):
        client.add_scores(scorer=model, dataset=other.dataset, **scores)
    with refused("comparator_not_in_protocol"):
        client.add_scores(
            scorer=other.comparator, dataset=study.dataset, protocol=study.protocol, **scores
        )
    with refused("target_not_in_dataset"):
        client.add_scores(scorer=model, target="customer", **scores)
    with refused("scorer_unknown"):
        client.add_scores(scorer=unique("nobody"), **scores)
    assert http.post("/v1/files?name=a.csv").json()["reason"] == "file_empty"
    assert head(http) == before


def test_an_author_reaches_no_outcome(stack, client):
    study, rows = Study(client).declare(), customers()
    file = client.upload(rows)
    dataset = study.add(file)
    model = client.add_model(unique("model"), dataset)
    with refused("outcomes_as_scores"):
        client.add_scores(file, model, column=" LEFT")
    with Client(stack.url, stack.tokens["author"]) as author, refused("file_not_yours"):
        author.add_scores(file, author.add_model(unique("own"), dataset), column="good")
    path, http = f"/v1/datasets/{dataset.dataset_id}/rows", stack.http("author")
    assert http.get(path, params={"split": "test", "outcomes": True}).status_code == 403
    exported = http.get(path, params={"split": "test", "format": "csv"}).text
    assert exported.splitlines()[0].lstrip("\ufeff") == "entity,split"
    assert client.holdout_accesses(dataset) == []


def test_a_forgotten_holdout_id_can_be_added_and_keeps_the_history(client):
    study, rows, holdout = Study(client).declare(), customers(), unique("a/b")
    study.judge(rows)
    first = study.dataset
    assert study.add(rows, holdout_id=holdout).dataset_id == first.dataset_id
    assert len(client.holdout_accesses(holdout)) == 1
    assert not study.judge(customers(seed=1), holdout_id=holdout).confirmatory
