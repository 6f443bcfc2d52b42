"""Two teams that each hold one record of every kind, under names that no other has."""

import re
from hashlib import sha256
from secrets import token_hex

import numpy as np

import troth
from tests.e2e import live
from tests.e2e.event_data.shop import FULL_BOOK, open_shop
from tests.e2e.judged_suite import JudgedSuite
from tests.e2e.study import Study, customers
from tests.formats.samples import sample_data
from tests.stack import eventually
from tests.unit.timeline import detectors
from troth_stack.provision.secret_folder import SecretFolder, new_token

ID = r"[a-z]{3}_[0-9a-f]{32}"
DIGEST = r"sha256:[0-9a-f]{64}"
_POSITION = r'"(position|launched_position|head|checked_through)": ?\d+'
_VARYING = re.compile(rf"{ID}|{DIGEST}|{_POSITION}|\d{{4}}-\d\d-\d\d[T ][\d:.]+")


def digest(text):
    return "sha256:" + sha256(text.encode()).hexdigest()


def sample_request(kind, own_id, **changes):
    return {k: v for k, v in sample_data(kind, **changes).items() if k != own_id}


class Team:
    """`values` gives one of its names or ids for each kind of parameter."""

    def __init__(self, stack, stem):
        self.name = stack.add_project(f"{stem}{token_hex(4)}")
        self.token, record = new_token(f"{self.name}-admin", "admin", self.name)
        SecretFolder(stack.folder / "secrets").add_token(record)
        stack.tokens[self.name] = self.token
        self.client, self.http = troth.Client(stack.url, self.token), stack.http(self.name)
        name = self.name
        self.values = dict.fromkeys(("name", "slot", "suite", "holdout_id", "version", "by"), name)
        self.values |= {"actor": f"{name}-admin", "entity": f"{name}-0"}
        self.values |= {key: digest(name) for key in ("artifact_digest", "baseline_digest")}

    def study(self, holdout):
        name, client = self.name, self.client
        study = Study(client, name=name).declare()
        split = np.random.default_rng(0).choice(["validation", "test"], 400)
        rows = customers(keys=[f"{name}-{n}" for n in range(400)], seed=int(name[-8:], 16))
        rows = rows.with_columns(split=split)
        dataset = study.dataset = client.add_dataset(
            rows,
            name=name,
            entity="customer",
            labels={study.label: "left"},
            split="split",
            holdout_id=holdout,
        )
        model = client.add_model(name, dataset, version=name, artifact_digest=digest(name))
        file = client.upload(rows)
        for part in ("validation", "test"):
            scores = client.add_scores(file, model, column="good", split=part)
            client.add_scores(file, study.comparator, column="current", dataset=dataset, split=part)
        trial = client.trial(model, study.protocol)
        evaluation = client.evaluate(model, study.protocol, anyway=True)
        bundle = client.add_bundle(model)
        client.activate(name, bundle)
        terms = self.get(f"/v1/protocols/{study.protocol.protocol_id}")["terms"]
        self.values |= {
            "holdout_id": holdout,
            "file_id": file.file_id,
            "label_id": next(iter(terms["labels"])),
            "comparator_id": terms["comparator_ids"][0],
            "protocol_id": study.protocol.protocol_id,
            "protocol_fingerprint": study.protocol.protocol_fingerprint,
            "dataset_id": dataset.dataset_id,
            "model_id": model.model_id,
            "scores_id": scores.scores_id,
            "trial_id": trial.report_id,
            "report_id": evaluation.report_id,
            "bundle_id": bundle.bundle_id,
            "event": dataset.audit_id,
            "position": str(dataset.position),
        }
        return self

    def judge(self):
        suite = JudgedSuite(self.client, self.name, units=20, count=30).seal()
        ids = {"model_id": suite.model.model_id, "protocol_id": suite.protocol.protocol_id}
        drawn = self.http.post("/v1/human-checks", json=ids).raise_for_status().json()
        self.values["human_check_id"] = drawn["human_check_id"]
        return self

    def start_study(self):
        protocol = live.declare(self.client, name=f"{self.name}-live")
        study = self.client.start_study(self.name, protocol, model=f"{self.name}-live")
        self.values["study_id"] = study.study_id
        return self

    def work_on_events(self):
        """Its two jobs are left waiting for scores, so that an outsider could spoil them."""
        client = self.client
        shop = open_shop(client, f"{self.name}-shop")
        bundle = shop.bundle("1")
        backtest = shop.backtest(bundle=bundle, wait=False, **FULL_BOOK)
        protocol = client.declare(detectors.protocol(f"{self.name}-takeovers"))
        test = client.injection_test(detectors.fixture(), protocol, bundle=bundle, wait=False)
        self.values |= {
            "snapshot_id": shop.snapshot.snapshot_id,
            "backtest_id": backtest.backtest_id,
            "injection_test_id": test.injection_test_id,
            "erasure_id": client.erase(f"{self.name}-gone")[0].erasure_id,
        }
        eventually(lambda: len(client.audit_events(type="scoring.requested")) == 2, 120)
        return self

    def gate(self):
        name = self.name
        place = {"suite": name, "baseline_digest": digest(name), "quarantined": [f"{name}-case"]}
        bypass = {"metrics": ["accuracy"], "by": name, "reason": name, "baseline": digest(name)}
        place_and_bypass = place | {"bypass": bypass, "bypass_status": "unused"}
        for path, kind, own_id, changes in (
            ("", "baseline.recorded", "baseline_id", place),
            ("/results", "gate.compared", "result_id", place_and_bypass),
            ("/runs", "run.recorded", "run_id", {"name": name}),
        ):
            body = sample_request(kind, own_id, **changes)
            made = self.http.post(f"/v1/baselines{path}", json=body).raise_for_status().json()
            ids = (own_id, "bypass_id", "quarantine_id")
            self.values |= {key: made[key] for key in ids if made.get(key)}
        return self

    def get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def events(self):
        return self.get("/v1/audit/events", limit=1000)["items"]


class Outsider:
    """Asks about another team's things, and again about things that do not exist."""

    def __init__(self, own, other):
        self.own, self.theirs = own, other.values
        self.nobodys = {key: _absent(key, value) for key, value in other.values.items()}
        self._secrets = {other.name, *re.findall(f"{ID}|{DIGEST}", str(other.events()))}
        # Both teams may send the same content.
        self._secrets -= set(re.findall(DIGEST, str([own.events(), sample_data("run.recorded")])))

    def learns_nothing(self, ask, *keys, writes=False):
        """`ask(values)` gives a status and a text. The `keys` name the other team's things, and
        the rest the outsider's own. Returns the answer about the other team's."""
        answers = []
        for given in (self.theirs, self.nobodys):
            sent = {key: given[key] for key in keys}
            status, text = ask(given | self.own.values | sent)
            if writes:  # It is in the outsider's own records from now on.
                self._secrets -= {*sent.values()}
            for value in sorted(sent.values(), key=len, reverse=True):
                text = re.sub(rf"\b{re.escape(value)}\b", "SENT", text)
            assert not [secret for secret in self._secrets if secret in text], text
            answers.append((status, _VARYING.sub("_", text)))
        assert answers[0] == answers[1], answers
        return answers[0]


def _absent(key, value):
    """Of the same form as `value`."""
    if key == "position":
        return "9" * 9
    if re.fullmatch(f"{ID}|{DIGEST}", value):
        return value[:-32] + token_hex(16)
    return re.sub("^[a-z]+", lambda stem: "x" * len(stem[0]), value)
