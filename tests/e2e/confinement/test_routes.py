"""Every route of the OpenAPI document, as a member of another project."""

import json
import re
from pathlib import Path
from string import Template

import pytest

from tests.e2e.confinement.teams import sample_request
from tests.unit.timeline.detectors import fixture
from troth_contracts.columns import ReadOptions

PATHS = json.loads((Path(__file__).parents[3] / "contracts/openapi.json").read_text())["paths"]
OPERATIONS = [(method, path) for path, methods in PATHS.items() for method in methods]

NEUTRAL = {
    "split": "test",
    "step": 1,
    "arm": "shuffled",
    "position": 1,
    "from": 1,
    "checkpoint": "x",
}
"""Values for the required parameters that name nothing of a project."""
NAME_NOTHING = {
    *("after", "at", "cursor", "limit", "since", "until", "wait", "type", "kind", "status", "size"),
    *("to", "task", "format", "outcomes", "max_events", "estimate", "overall", "action"),
    *("until_idle", "anchor", "column", "holds", "independent", "outcome_at", "skip_unsealed"),
    *ReadOptions.model_fields,
}
ANY_ID = ("report_id", "protocol_id", "dataset_id", "model_id", "bundle_id", "backtest_id")
STANDS_FOR = {
    "id": ANY_ID,
    "subject": ANY_ID,
    "mentions": ANY_ID,
    "event": ("event", "position"),
    "job_id": ("backtest_id", "injection_test_id"),
    "report_id": ("report_id", "trial_id"),
    "scorer_id": ("model_id", "comparator_id"),
    "holdout_id": ("holdout_id", "dataset_id"),
    "image": ("artifact_digest",),
    "protocol_digest": ("protocol_fingerprint",),
}

_JUDGED = {"model_id": "$model_id", "protocol_id": "$protocol_id"}
_REPLAYED = [
    {"protocol_id": "$protocol_id", key: f"${key}"} for key in ("model_id", "bundle_id", "slot")
]
_COLUMNS = {"entity": "customer", "labels": {"$label_id": "good"}}
_SCORED = [{"step": 1, "file_id": "$file_id", "columns": _COLUMNS}]
_TERMS = {
    "provenance": "fixture",
    "labels": ["$label_id"],
    "metrics": ["auc"],
    "comparator_ids": ["$comparator_id"],
}
_GATED = {"suite": "$suite", "baseline_digest": "$baseline_digest"}
BODIES = {
    "/v1/audit/restore/new-origin": [{"reason": "None."}],
    "/v1/projects": [{"name": "$name"}],
    "/v1/files/gc": [{"delete": True}],
    "/v1/files/copies": [{"urls": ["s3://lake/rows.csv"]}],
    "/v1/labels": [{"name": "$name", "task": "binary"}],
    "/v1/comparators": [{"name": "$name"}],
    "/v1/protocols": [_TERMS | {"name": "$name", "dataset_id": "$dataset_id"}],
    "/v1/protocols/{protocol_id}/withdrawal": [{"reason": "Mine."}],
    "/v1/snapshots": [{"file_ids": ["$file_id"], "columns": {"entity": "customer", "time": "t"}}],
    "/v1/datasets": [
        {"name": "rows", "file_id": "$file_id", "columns": _COLUMNS},
        {
            "snapshot_id": "$snapshot_id",
            "labels": ["$label_id"],
            "window": {"start": "2026-01-01T00:00:00Z", "end": "2026-03-01T00:00:00Z"},
            "split": {"test": 0.5},
        },
    ],
    "/v1/holdouts/{holdout_id}/accesses": [{"note": "Seen.", "dataset_id": "$dataset_id"}],
    "/v1/models": [{"name": "another", "dataset_id": "$dataset_id"}],
    "/v1/models/{model_id}/scoring": _SCORED,
    "/v1/scores": [
        {"scorer_id": scorer, "dataset_id": "$dataset_id", "file_id": "$file_id"}
        | {"columns": _COLUMNS}
        for scorer in ("$model_id", "$comparator_id")
    ],
    "/v1/human-checks": [_JUDGED],
    "/v1/human-checks/{human_check_id}/marks": [{"file_id": "$file_id"}],
    "/v1/studies": [{"name": "another", "protocol_id": "$protocol_id", "model": "m"}],
    "/v1/studies/{study_id}/close": [{"complete_through": "2026-01-01", "rest": "0"}],
    "/v1/studies/{study_id}/stop": [{}],
    "/v1/bundles": [{"model_id": "$model_id"}],
    "/v1/slots/{slot}/activations": [{"bundle_id": "$bundle_id"}],
    "/v1/slots/{slot}/rollbacks": [{}],
    "/v1/erasures": [
        {"entities": ["$entity"]},
        {"entities": ["nobody"], "dataset_ids": ["$dataset_id"]},
        {"entities": ["nobody"], "snapshot_ids": ["$snapshot_id"]},
    ],
    "/v1/evaluations": [_JUDGED],
    "/v1/evaluations/check": [_JUDGED],
    "/v1/trials": [_JUDGED],
    "/v1/backtests": _REPLAYED,
    "/v1/backtests/check": _REPLAYED,
    "/v1/backtests/{job_id}/scoring": _SCORED,
    "/v1/injection-tests": [
        body | {"fixture": {"plants": fixture()["plants"]}, "snapshot_id": "$snapshot_id"}
        for body in _REPLAYED[1:]
    ],
    "/v1/injection-tests/{job_id}/scoring": _SCORED,
    "/v1/rollouts/flagger": [
        {"metadata": {key: f"${key}" for key in ("protocol_fingerprint", "artifact_digest")}}
    ],
    "/v1/baselines": [sample_request("baseline.recorded", "baseline_id", **_GATED)],
    "/v1/baselines/results": [sample_request("gate.compared", "result_id", **_GATED)],
    "/v1/baselines/runs": [sample_request("run.recorded", "run_id", name="$name")],
}


def requests_to(method, path):
    """Templates of a URL and a body, in which `$key` stands for one of a team's values."""
    operation = PATHS[path][method]
    choices, optional = {}, []
    for parameter in operation.get("parameters", ()):
        name = parameter["name"]
        if name in NEUTRAL and parameter.get("required"):
            choices[name] = [NEUTRAL[name]]
        elif name not in NAME_NOTHING | NEUTRAL.keys():
            keys = [f"${key}" for key in STANDS_FOR.get(name, [name])]
            if parameter.get("required"):
                choices[name] = keys
            else:
                optional += [{name: key} for key in keys]
    first = {name: values[0] for name, values in choices.items()}
    others = [{name: value} for name, values in choices.items() for value in values[1:]]
    takes_json = "application/json" in operation.get("requestBody", {}).get("content", {})
    for change in ({}, *others, *optional):
        given = first | change
        query = "&".join(f"{k}={v}" for k, v in given.items() if f"{{{k}}}" not in path)
        for body in map(json.dumps, BODIES[path]) if takes_json else ["a,b\n1,2\n"]:
            yield f"{path.format(**given)}?{query}", body if method == "post" else ""


def asking(http, method, url, body):
    def ask(values):
        filled, content = (Template(text).substitute(values) for text in (url, body))
        answer = http.request(method, filled, content=content)
        return answer.status_code, answer.text

    return ask


@pytest.mark.parametrize("method", sorted({method for method, _ in OPERATIONS}))
def test_no_route_shows_or_changes_anything_of_another_project(outsider, method, subtests):
    for path in (path for path, methods in PATHS.items() if method in methods):
        for url, body in requests_to(method, path):
            keys = sorted(set(Template(f"{url} {body}").get_identifiers()))
            ask = asking(outsider.own.http, method, url, body)
            # All are theirs, and then each alone among the outsider's own.
            for chosen in [keys, *([key] for key in keys if len(keys) > 1)]:
                with subtests.test(url=url, theirs=chosen):
                    if not keys:
                        chosen, ask = [], once(ask)
                    status, text = outsider.learns_nothing(ask, *chosen, writes=method != "get")
                    assert status < 500, text
                    assert "invalid_request" not in text, "the request tests nothing"


def once(ask):
    """With no value to vary, a second answer could differ only by what happened in between."""
    answers = []

    def ask_once(values):
        answers[:] = answers or [ask(values)]
        return answers[0]

    return ask_once


def test_naming_another_project_is_refused_whether_or_not_it_exists(outsider):
    for method, path in OPERATIONS:
        url = re.sub(r"{\w+}", "x", path)

        def ask(values, method=method, url=url):
            answer = outsider.own.http.request(
                method, url, headers={"Troth-Project": values["name"]}
            )
            return answer.status_code, answer.text

        if not re.match(
            "/v1/(projects|audit/(checkpoint|key|proofs|export|restore|timestamps))", path
        ):
            assert "not_a_member" in outsider.learns_nothing(ask, "name")[1], path


def test_the_owner_finds_what_the_outsider_did_not(teams):
    """Or the tests above would pass on ids that are nobody's."""
    theirs, _ = teams
    for path in PATHS:
        if path.endswith("}") and "get" in PATHS[path] and "safeguards" not in path:
            found = [
                asking(theirs.http, "get", *each)(theirs.values)
                for each in requests_to("get", path)
            ]
            assert 200 in dict(found), path
