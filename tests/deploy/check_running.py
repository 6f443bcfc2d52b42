"""The rendered chart at work: its services, migration and NATS cluster, with TLS, on S3,
and with every query through PgBouncer."""

import asyncio
import json
import re
import ssl
from functools import partial

import httpx
import nats
import obstore
import pytest
import yaml

import troth
from tests.deploy import surroundings
from tests.deploy.tools import CHART, ROOT, of_kind, tls_secret, write_files
from tests.e2e.console.reading import text
from tests.e2e.study import Study, customers, refused
from tests.e2e.test_rollout_examples import argo_decisions, flagger_statuses
from tests.stack import eventually
from troth_contracts.topology import ROUTE_PREFIXES, SERVICES, STREAM
from troth_runtime import bus
from troth_runtime.blobs import Blobs
from troth_runtime.database import open_engine
from troth_runtime.settings import Settings
from troth_stack.process import LOOPBACK

pytestmark = pytest.mark.timeout(900)


def test_the_main_job_runs_through_the_ingress_and_keeps_its_blobs_on_s3(cluster):
    # Large enough for the file and the table to go up in several parts.
    verdict = Study(cluster.client).declare().judge(customers(300_000))
    assert (verdict.overall, verdict.confirmatory) == ("pass", True)
    stored = {blob["path"]: blob["size"] for blob in obstore.list(cluster.store, "blobs").collect()}
    (issued,) = cluster.client.verdicts()
    assert any(path.endswith(issued.report_fingerprint[7:]) for path in stored)
    assert max(stored.values()) > 5 * 2**20


@pytest.mark.parametrize(
    ("person", "least_bytes"), [("dana", 0), ("in-40-groups", 2800), ("in-135-groups", 7500)]
)
def test_a_session_over_tls_holds_on_both_replicas(cluster, person, least_bytes):
    token, trust = cluster.staff.token(person), ssl.create_default_context(cadata=cluster.authority)
    assert len(token) > least_bytes
    with httpx.Client(base_url=cluster.tls_url, verify=trust, trust_env=False) as browser:
        by_form = partial(
            browser.post,
            "/console/sign-in",
            data={"token": token},
            headers={"Origin": cluster.tls_url},
        )
        link = browser.post("/console/links", headers={"Authorization": f"Bearer {token}"})
        for sign_in in (partial(browser.get, link.json()["path"]), by_form):
            signed_in = sign_in()
            assert signed_in.status_code == 303
            assert "Secure" in signed_in.headers["set-cookie"]
            pages = [browser.get("/console/verdicts") for _ in range(2)]
            assert all(f"{person} Sign out" in text(page) for page in pages)
            assert len({page.headers["x-replica"] for page in pages}) == 2
            browser.post("/console/sign-out")
            assert browser.get("/console/verdicts").status_code == 401
        assert browser.get(link.json()["path"]).status_code == 401


def test_two_providers_tokens_do_the_main_job_through_nginx(cluster, monkeypatch):
    files = write_files(cluster.folder / "client", {"ca.crt": cluster.authority})
    monkeypatch.setenv("SSL_CERT_FILE", str(files / "ca.crt"))
    cluster.client.add_project("churn")
    (files / "token").write_text(cluster.ci.token("dana"))
    with troth.Client(cluster.tls_url, token_file=files / "token") as client:
        study = Study(client).declare()
        assert (study.protocol.actor, study.protocol.project) == ("ci:dana", "churn")
        assert study.judge(customers()).overall == "pass"
        cluster.ci.process.stop()
        assert len(client.verdicts()) == 1

        (files / "token").write_text(cluster.staff.token("dana"))
        protocol = Study(client).declare().protocol
        assert (protocol.actor, protocol.project) == ("dana", "default")
        (files / "token").write_text(cluster.staff.token("service:verdict"))
        with refused("token_invalid"):
            client.verdicts()


def test_the_documented_policy_tells_a_missing_blob_and_keeps_markers(cluster, monkeypatch):
    variables = cluster.kubelet.pods["troth-audit-0"].process.environment
    for name in variables:
        if name.startswith(("AWS_", "SSL_")):
            monkeypatch.setenv(name, variables[name])
    blobs = Blobs("s3://troth/blobs")
    with pytest.raises(troth.DataLoss, match="blob_missing"):
        blobs.get("sha256:" + "0" * 64)
    digest = blobs.put(b"kept")
    (copy,) = blobs.copies(digest)
    blobs.condemn(copy, "expired")
    blobs.delete(copy)
    with refused("blob_expired"):
        blobs.get(digest)
    with pytest.raises(obstore.exceptions.BaseError):
        obstore.delete(blobs.store, f"condemned/{digest.removeprefix('sha256:')}.0")
    with refused("blobs_forbidden"):
        Blobs("s3://troth/elsewhere").get(digest)


def test_two_replicas_send_each_webhook_once_and_both_heed_retry_after(cluster):
    for _ in range(2):
        Study(cluster.client).declare().judge(customers())
    issued = [verdict.report_id for verdict in reversed(cluster.client.verdicts())]
    eventually(lambda: issued[-1] in [report for _, report in cluster.receiver.posts])
    times, reports = zip(*cluster.receiver.posts, strict=True)
    assert [report for report in reports if report in issued] == [issued[0], *issued]
    assert times[1] - times[0] > 5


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


def test_the_rollout_examples_advance_the_passed_artifact_alone(cluster):
    client, rows, passed = cluster.client, customers(), "sha256:" + "a" * 64
    study = Study(client).declare()
    study.add(rows)
    study.seal(rows)
    model = client.add_model("released", study.dataset, artifact_digest=passed)
    client.add_scores(rows, model, column="good")
    assert study.evaluate(model).confirmatory
    pinned = study.protocol.protocol_fingerprint

    for artifact, decision, status in [(passed, "advance", 200), ("sha256:other", "wait", 409)]:
        place = cluster.url, cluster.secrets["admin-token"], pinned, artifact
        assert (argo_decisions(*place), flagger_statuses(*place)) == ({decision}, {status})


def test_nats_reports_the_consumers_that_keda_is_told_to_watch(cluster):
    address = cluster.kubelet.addresses["troth-nats-0"]
    report = httpx.get(f"http://{address}:8222/jsz?accounts=true&consumers=true").json()
    reported = {
        (account["name"], stream["name"], consumer["name"])
        for account in report["account_details"]
        for stream in account.get("stream_detail", ())
        for consumer in stream["consumer_detail"]
    }
    watched = {
        tuple(trigger["metadata"][key] for key in ("account", "stream", "consumer"))
        for scaler in of_kind(cluster.kubelet.objects, "ScaledObject").values()
        for trigger in scaler["spec"]["triggers"]
    }
    assert len(watched) == 5
    assert watched <= reported


async def test_a_server_under_another_authority_is_not_trusted(cluster, tmp_path, caplog):
    other = tmp_path / "ca.crt"
    other.write_text(tls_secret([LOOPBACK])["ca.crt"])
    variables = cluster.kubelet.pods["troth-verdict-0"].process.environment
    settings = Settings(
        database_url=re.sub("(?<=sslrootcert=).*", str(other), variables["TROTH_DATABASE_URL"]),
        nats_url=variables["TROTH_NATS_URL"],
        nats_ca_file=other,
        blob_url=tmp_path.as_uri(),
    )
    async with open_engine(settings, "verdict") as engine:
        with pytest.raises(ssl.SSLCertVerificationError):
            await engine.connect()
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(3), bus.connect(settings, "verdict"):
            pass
    assert "certificate verify failed" in caplog.text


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
    # In threads, since NATS drops a client whose loop misses its pings.
    await asyncio.to_thread(study.add, rows)
    models = [await asyncio.to_thread(study.seal, rows) for _ in range(12)]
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
    alerted = set(re.findall(r"troth_\w+", (CHART / "files/alerts.yaml").read_text()))
    for metric in alerted - {"troth_timestamp_waiting_seconds"}:  # This cluster has no authority.
        assert query(metric), metric
    issued = 0
    for project in cluster.client.projects():
        with troth.Client(cluster.url, cluster.secrets["admin-token"], project=project.name) as of:
            issued += len(of.verdicts())
    eventually(lambda: query(f"sum(troth_verdicts_total) == {issued}"))
    (group,) = httpx.get(f"{cluster.prometheus}/rules").json()["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    assert query('ALERTS{alertstate="firing"}') == []


def test_every_service_logs_json_without_secrets_and_stops_cleanly(cluster):
    pods = [pod for name, pod in cluster.kubelet.pods.items() if pod.running and "nats" not in name]
    for pod in reversed(pods):
        assert pod.stop() == 0
        log = pod.log.read_text()
        assert all(json.loads(line)["level"] for line in log.splitlines())
        assert not any(secret in log for secret in cluster.secrets.values() if len(secret) > 1)
