"""A rolling upgrade from the real 0.1.0, while clients write to old and new replicas alike."""

import asyncio
import itertools
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

import troth
from tests.e2e.console.reading import visitor
from tests.e2e.study import Study, customers
from tests.formats.samples import sample_data
from tests.old_release import install
from tests.router import routing
from tests.stack import Fleet, Replica, Servers, answers, eventually, plain_environment
from troth_contracts.ledger import parse_entry
from troth_contracts.topology import SERVICES
from troth_stack.process import Process
from troth_stack.provision.migration import installed_services, migrate
from troth_stack.provision.secret_folder import new_token
from troth_stack.servers import launch_servers

PATIENCE = 240
OLD_NAME, NEW_NAME = "walrus", "quokka"
"""In the names of the default project's records, and of the added project's."""


@pytest.fixture(scope="module")
def old_troth(request, tmp_path_factory):
    """The `troth` command of 0.1.0."""
    if not (folder := request.config.getoption("--old-release")):
        install(folder := tmp_path_factory.mktemp("release"))
    return str(Path(folder, ".venv/bin/troth"))


class OldReplica(Replica):
    def __init__(self, program, name, environment, log):
        super().__init__(name, environment, log)
        command, ready = [program, "serve", name, "--port", str(self.port)], f"{self.url}/readyz"
        self.process = Process(name, command, log, lambda: answers(ready), environment=environment)


def ask(method, url, token, **options):
    """None if no answer comes."""
    headers = {"Authorization": f"Bearer {token}"}
    with suppress(httpx.TransportError):
        return httpx.request(
            method, url, headers=headers, timeout=40, verify=False, trust_env=False, **options
        )


@contextmanager
def writing(replicas, token):
    """Each write goes to any replica that has been started. Yields those acknowledged."""
    acknowledged, stop, numbers = [], threading.Event(), itertools.count()
    fields = ("name", "overall", "report_fingerprint", "protocol", "occurred_at")
    run = {name: sample_data("run.recorded")[name] for name in fields}

    def keep_writing(service, path, body, which):
        while not stop.wait(0.1):
            for replica in replicas[service][which : which + 1]:
                named = body | {"name": f"{OLD_NAME}-{next(numbers)}"}
                answer = ask("POST", replica.url + path, token, json=named)
                if answer is not None and answer.is_success:
                    acknowledged.append((replica, answer.json()))

    routes = [("protocol-registry", "/v1/comparators", {}), ("verdict", "/v1/baselines/runs", run)]
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(keep_writing, *route, n) for route in routes for n in (0, 1)]
        try:
            yield acknowledged
        finally:
            stop.set()
    for writer in writers:
        writer.result()


def served_by(replicas, token, ids):
    """The successful answers of every route that reads, for each id that it might take."""
    urls = []
    for replica in replicas:
        for path, methods in (
            ask("GET", f"{replica.url}/openapi.json", token).json()["paths"].items()
        ):
            if "get" in methods and path.startswith("/v1/"):
                kind = re.search(r"{(\w+)}", path)
                id_ = ids.get(kind and kind[1], ids["protocol_id"])
                urls.append(replica.url + re.sub(r"{\w+}", id_, path))
    with ThreadPoolExecutor(len(urls)) as pool:
        found = list(pool.map(lambda url: ask("GET", url, token), urls))
    with visitor(replicas[0].url, token, headers={"Connection": "close"}) as console:
        found += [console.get(f"/console/{page}") for page in ("verdicts", "protocols", "ledger")]
    return {str(each.url): each.text for each in found if each is not None and each.is_success}


def ids_of(study):
    return {
        "protocol_id": study.protocol.protocol_id,
        "dataset_id": study.dataset.dataset_id,
        "model_id": study.model.model_id,
    }


def test_old_replicas_lose_no_write_and_serve_no_other_project(old_troth, tmp_path):
    with ExitStack() as stack:
        launched = stack.enter_context(launch_servers(tmp_path, {}))
        for process in launched.processes:
            process.wait_ready(PATIENCE)
        subprocess.run(
            [old_troth, "migrate", "--secrets", launched.secrets.path],
            env=plain_environment() | {"TROTH_DATABASE_URL": launched.admin_url},
            check=True,
        )
        servers = Servers(launched)
        # The worst case: the old replicas know the member's token, and ignore its project.
        member, record = new_token("member", "steward", NEW_NAME)
        servers.secrets.add_token(record)
        replicas, new = {name: [] for name in SERVICES}, {name: [] for name in SERVICES}

        def start(names, *, old=False):
            for name in names:
                log = tmp_path / f"logs/{name}-{'old' if old else 'new'}.log"
                given = name, plain_environment() | servers.environment(name), log
                replica = OldReplica(old_troth, *given) if old else Replica(*given)
                stack.callback(replica.kill)
                replica.start(wait=False)
                replicas[name].append(replica)
                new[name] += [] if old else [replica]
            for name in names:
                replicas[name][-1].process.wait_ready(PATIENCE)

        start(SERVICES, old=True)
        old = [replicas[name][0] for name in SERVICES]
        fleet = Fleet(stack.enter_context(routing(new)), servers, new)
        stack.callback(fleet.close)
        admin = stack.enter_context(troth.Client(fleet.url, fleet.token, patience=PATIENCE))
        theirs = stack.enter_context(troth.Client(fleet.url, member, patience=PATIENCE))

        with writing(replicas, fleet.token) as acknowledged:

            def await_writes_through(*wanted):
                since = len(acknowledged)
                eventually(lambda: {*wanted} <= {r for r, _ in acknowledged[since:]}, PATIENCE)

            await_writes_through(replicas["protocol-registry"][0], replicas["verdict"][0])
            before = served_by(old, member, {"protocol_id": "prt_" + "0" * 32})
            assert OLD_NAME in json.dumps(before), "the check below would prove nothing"

            asyncio.run(migrate(launched.admin_url, servers.secrets, installed_services()))
            assert not answers(f"{old[0].url}/readyz")
            start(["audit", "protocol-registry"])
            await_writes_through(*new["protocol-registry"])

            # The other three services are still old alone when a second project gets records.
            admin.add_project(NEW_NAME)
            study, rows = Study(theirs, name=NEW_NAME).declare(), customers()
            study.add(rows)
            study.model = study.seal(rows, name=NEW_NAME)
            assert OLD_NAME not in json.dumps(served_by(old, member, ids_of(study)))

            start(["evaluation", "backtest", "verdict"])
            await_writes_through(*new["protocol-registry"], *new["verdict"])
            assert study.evaluate(study.model).confirmatory
            report_id = theirs.evaluation(study.model).report_id
            ids = ids_of(study) | {"report_id": report_id}
            for token in (member, fleet.tokens["steward"]):
                served = served_by(old, token, ids)
                assert not re.search(
                    "|".join([OLD_NAME, NEW_NAME, report_id]), str([*served.values()])
                )
            for replica in old:
                replica.stop()
            await_writes_through(*new["protocol-registry"], *new["verdict"])

        admin.export_ledger(export := tmp_path / "ledger.jsonl")
        theirs.receipt(report_id, receipt := tmp_path / "receipt.json")
        assert troth.verify(export, key=admin.ledger_keys()).ok
        assert troth.verify(receipt, key=admin.ledger_keys(), export=export).ok
        entries = [parse_entry(line) for line in export.read_bytes().splitlines()]
        listed = {
            item["name"]
            for path in ("/v1/comparators", "/v1/baselines/runs")
            for item in every_item(fleet.http(), path)
        }
        for _, record in acknowledged:
            assert entries[record["position"] - 1].id == record["audit_id"]
            assert record["name"] in listed
        assert len(admin.audit_events(limit=10**6)) + len(theirs.audit_events()) == len(entries)
        by_old = sum(replica in old for replica, _ in acknowledged)
        print(f"{len(acknowledged)} writes were acknowledged, {by_old} by 0.1.0, and none is lost.")


def every_item(http, path):
    page = {"next_cursor": ""}
    while page.get("next_cursor") is not None:
        cursor = {"cursor": page["next_cursor"]} if page["next_cursor"] else {}
        page = http.get(path, params=cursor).raise_for_status().json()
        yield from page["items"]
