"""The rendered chart at work: its services, migration and NATS cluster, with TLS, on S3."""

import asyncio
import json
import re
import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import nats
import obstore
import pytest
import yaml

import troth
from tests.deploy import surroundings
from tests.deploy.kubelet import Kubelet, private_addresses
from tests.deploy.tools import CHART, ROOT, of_kind, render, tls_secret
from tests.e2e.study import Study, customers
from tests.stack import eventually
from troth_contracts.topology import ROUTE_PREFIXES, SERVICES, STREAM
from troth_runtime.embedded.process import LOOPBACK
from troth_runtime.provision.secret_folder import SecretFolder

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, addresses = tmp_path_factory.mktemp("cluster"), private_addresses(20)
    generated, tls = SecretFolder(folder / "secrets"), tls_secret([LOOPBACK, *addresses])
    generated.generate()
    held = {path.name: path.read_text() for path in generated.path.iterdir()}
    with ExitStack() as stack:
        enter = stack.enter_context
        port = enter(surroundings.managed_postgres(folder, tls, held["postgres-admin"]))
        credentials, store = enter(surroundings.s3(folder, addresses.pop()))
        encrypted = {"tls": {"existingSecret": "tls"}}
        objects = render(
            {
                "image": {"repository": "troth"},
                "listenAddress": "$(POD_IP)",
                "blobs": {"url": "s3://troth/blobs", "credentialsSecret": "s3"},
                "postgres": {"host": LOOPBACK, "port": port, "adminUser": "admin", **encrypted},
                "nats": encrypted,
                "ingress": {"host": "troth.example.com"},
                "services": {name: {"replicas": 1} for name in SERVICES if name != "audit"},
            }
        )
        secrets = {"troth": held, "tls": tls, "s3": credentials}
        kubelet = Kubelet(objects, secrets, folder, addresses, stack)
        # The worst order, which Kubernetes may well choose: the services find no server or table.
        for kind in ("Deployment", "StatefulSet", "Job"):
            for workload in of_kind(objects, kind).values():
                kubelet.launch(workload)
        (job,) = [pod for name, pod in kubelet.pods.items() if "migrate" in name]
        eventually(lambda: not job.running, 120)
        assert job.stop() == 0, job.log.read_text()
        for pod in kubelet.pods.values():
            if pod is not job:
                pod.process.wait_ready(300)
        url = enter(surroundings.proxy(folder, surroundings.ingress_routes(kubelet)))
        scraped = [
            endpoint.removeprefix("http://").replace(":8470", ":9464")
            for name in SERVICES
            for endpoint in kubelet.endpoints(f"troth-{name}", "http")
        ]
        yield SimpleNamespace(
            kubelet=kubelet,
            folder=folder,
            url=url,
            secrets=held,
            authority=tls["ca.crt"],
            store=store,
            prometheus=enter(surroundings.prometheus(folder, scraped)),
            client=enter(troth.Client(url, held["admin-token"])),
        )


def test_the_main_job_runs_through_the_ingress_and_keeps_its_blobs_on_s3(cluster):
    # Large enough for the file and the table to go up in several parts.
    verdict = Study(cluster.client).declare().judge(customers(300_000))
    assert (verdict.overall, verdict.confirmatory) == ("pass", True)
    stored = {blob["path"]: blob["size"] for blob in obstore.list(cluster.store, "blobs").collect()}
    (issued,) = cluster.client.verdicts()
    assert any(path.endswith(issued.report_fingerprint[7:]) for path in stored)
    assert max(stored.values()) > 5 * 2**20


def test_the_ingress_and_compose_send_every_prefix_to_its_service(cluster):
    routes = yaml.safe_load((ROOT / "deploy/compose/routes.yaml").read_text())
    for name, service in routes["http"]["services"].items():
        assert service["loadBalancer"]["servers"] == [{"url": f"http://{name}:8470"}]
        service["loadBalancer"]["servers"][0]["url"] = cluster.kubelet.endpoints(
            f"troth-{name}", "http"
        )[0]
    with surroundings.proxy(cluster.folder, routes) as composed:
        for name in SERVICES:
            direct = cluster.kubelet.endpoints(f"troth-{name}", "http")[0]
            paths = httpx.get(f"{direct}/openapi.json").json()["paths"]
            paths = {path: methods for path, methods in paths.items() if path.startswith("/v1/")}
            assert {path.split("/")[2] for path in paths} == set(ROUTE_PREFIXES[name])
            with httpx.Client() as http:
                for path, (method, *_) in paths.items():
                    for url in (cluster.url, composed):
                        # Only the service that has the route asks for a token. Another says 404.
                        assert http.request(method, url + path).status_code == 401, path


async def test_losing_the_streams_leader_midway_loses_no_verdict(cluster):
    nodes = [name for name in cluster.kubelet.pods if "nats" in name]
    login = f"subscriber:{cluster.secrets['nats-subscriber']}"
    subscriber = await nats.connect(
        [f"tls://{login}@{cluster.kubelet.addresses[node]}:4222" for node in nodes],
        tls=ssl.create_default_context(cadata=cluster.authority),
        reconnect_time_wait=0.2,
    )
    js = subscriber.jetstream()
    study, rows = Study(cluster.client).declare(), customers(20_000)
    topic = f"troth.events.verdict.issued.*.*.{study.protocol.protocol_id}"
    verdicts = await js.pull_subscribe(topic, "release-bot")
    study.add(rows)
    models = [study.seal(rows) for _ in range(12)]
    stream = await js.stream_info(STREAM)
    assert (len(nodes), len(stream.cluster.replicas)) == (3, 2)

    async with troth.AsyncClient(cluster.url, cluster.secrets["admin-token"]) as client:
        jobs = [
            asyncio.ensure_future(client.evaluate(model, study.protocol, anyway=True))
            for model in models
        ]
        _, unfinished = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        cluster.kubelet.pods[stream.cluster.leader].kill()
        assert unfinished
        results = await asyncio.gather(*jobs)

    assert [result.status for result in results] == ["succeeded"] * 12
    assert sum(result.confirmatory for result in results) == 1
    assert len(cluster.client.verdicts(protocol=study.protocol)) == 12
    heard = {}
    async with asyncio.timeout(120):
        while len(heard) < 12:
            try:
                messages = await verdicts.fetch(12, timeout=2)
            except nats.errors.Error:
                await asyncio.sleep(0.5)
                continue
            for message in messages:
                event = json.loads(message.data)
                assert int(event["sequence"]) == message.metadata.sequence.stream
                heard[event["sequence"]] = event["data"]["report_id"]
                await message.ack()
    assert set(heard.values()) == {result.report_id for result in results}
    await subscriber.close()


def test_prometheus_has_data_for_every_panel_and_rule(cluster):
    def query(expression):
        answer = httpx.get(f"{cluster.prometheus}/query", params={"query": expression}).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    Study(cluster.client).declare().judge(customers())
    for panel in json.loads((CHART / "files/dashboard.json").read_text())["panels"]:
        (target,) = panel["targets"]
        expression = target["expr"].replace("$namespace", ".*").replace("$__rate_interval", "1m")
        eventually(lambda: query(expression))  # noqa: B023
    for metric in set(re.findall(r"troth_\w+", (CHART / "files/alerts.yaml").read_text())):
        assert query(metric), metric
    issued = len(cluster.client.verdicts())
    eventually(lambda: query(f"sum(troth_verdicts_total) == {issued}"))
    (group,) = httpx.get(f"{cluster.prometheus}/rules").json()["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    assert query('ALERTS{alertstate="firing"}') == []


def test_every_service_logs_json_without_secrets_and_stops_cleanly(cluster):
    pods = [pod for name, pod in cluster.kubelet.pods.items() if pod.running and "nats" not in name]
    for pod in reversed(pods):
        assert pod.stop() == 0
        text = pod.log.read_text()
        assert all(json.loads(line)["level"] for line in text.splitlines())
        assert not any(secret in text for secret in cluster.secrets.values() if len(secret) > 1)
