"""The chart against a real Kubernetes API server, and the Compose file against Compose."""

import json
import re
import secrets
import shutil
import subprocess

import pytest
import yaml

from tests.deploy.tools import (
    CHART,
    ROOT,
    Failed,
    of_kind,
    render,
    run,
    started,
    tls_secret,
    write_files,
)
from tests.stack import answers
from troth_contracts.topology import SERVICES
from troth_stack.process import LOOPBACK, free_port
from troth_stack.programs import nats_program
from troth_stack.provision.nats_users import users_config
from troth_stack.provision.secret_folder import PASSWORDS, SecretFolder, new_token

LEAST = {"image": {"repository": "example.com/troth"}, "blobs": {"url": "s3://bucket/troth"}}
OIDC = {"issuer": "i", "audience": "a", "jwksUrl": "https://example.com/k", "roles": {"g": "admin"}}
TLS = {"tls": {"existingSecret": "tls"}}
VARIANTS = {
    "bundled": LEAST,
    "bundled, with everything": {
        "image": {"repository": "example.com/troth", "tag": "1.0", "pullSecrets": ["pull"]},
        "blobs": {"existingClaim": "blobs"},
        "postgres": TLS | {"storage": {"className": "fast"}},
        "nats": TLS | {"replicas": 1},
        "ingress": {"host": "troth.example.com", "className": "nginx", "tlsSecret": "web"},
        "keda": {"enabled": True},
        "dask": {"enabled": True, "tlsSecret": "dask"},
        "sources": {"default": ["s3://lake/events/"]},
        "monitoring": {"prometheusOperator": True, "dashboard": True, "labels": {"team": "ml"}},
        "env": {"TROTH_MAX_ROWS": 100_000_000, "TROTH_LOG_LEVEL": "warning"},
        "nodeSelector": {"pool": "ml"},
        "tolerations": [{"key": "ml", "operator": "Exists"}],
        "podAnnotations": {"a": "b"},
        "podLabels": {"team": "ml", "app.kubernetes.io/name": "taken"},
        "extraVolumes": [{"name": "authorities", "configMap": {"name": "bundle"}}],
        "extraVolumeMounts": [{"name": "authorities", "mountPath": "/etc/authorities"}],
        "httpRoute": {"parentRefs": [{"name": "web"}], "hostnames": ["troth.example.com"]},
        "networkPolicy": {"ipBlocks": ["10.0.0.0/16"]},
        "serviceAccountAnnotations": {"a": "b"},
    },
    "outside": LEAST
    | {
        "blobs": {"url": "s3://bucket", "credentialsSecret": "s3"},
        "auth": {"staticTokens": False, "oidc": OIDC},
        "dask": {"address": "tls://dask.example.com:8786", "tlsSecret": "dask"},
        "postgres": {"host": "db.example.com", "adminUser": "ml"},
        "nats": {"hosts": ["a.example.com:4222", "b.example.com:4222"]},
        "networkPolicy": {"apiFrom": [], "metricsFrom": []},
    },
}
# Their definitions come with operators that are not installed here.
CUSTOM = {"DaskCluster", "HTTPRoute", "ScaledObject", "PodMonitor", "PrometheusRule"}


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    store, peers, port = f"http://{LOOPBACK}:{free_port()}", free_port(), free_port()
    for name, text in tls_secret([LOOPBACK]).items():
        (folder / name).write_text(text)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    url, config = f"https://{LOOPBACK}:{port}", folder / "kubeconfig"
    cluster = {"server": url, "certificate-authority": "ca.crt"}
    config.write_text(
        json.dumps(
            {
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "test", "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            }
        )
    )
    etcd = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://{LOOPBACK}:{peers}",
    ]
    server = [
        f"--etcd-servers={store}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--tls-cert-file={folder}/tls.crt",
        f"--tls-private-key-file={folder}/tls.key",
        f"--token-auth-file={folder}/tokens.csv",
        f"--service-account-key-file={folder}/tls.key",
        f"--service-account-signing-key-file={folder}/tls.key",
        f"--service-account-issuer={url}",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--authorization-mode=RBAC",
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount",  # It needs the controller manager.
    ]
    with (
        started("etcd", etcd, folder, lambda: answers(f"{store}/health")),
        started("kube-apiserver", server, folder, lambda: answers(f"{url}/readyz")),
    ):
        levels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        namespace = {"name": "troth", "labels": levels}
        apply(config, [{"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}], "none")
        yield config


def apply(kubeconfig, objects, dry_run="server"):
    options = [f"--dry-run={dry_run}", "--validate=strict", "--warnings-as-errors", "-ntroth"]
    local = [f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}/cache"]
    return run("kubectl", "apply", "-f-", *options, *local, given=yaml.dump_all(objects))


def pods(objects):
    """Pod Security only warns about a workload, but refuses a pod."""
    for each in objects:
        if each["kind"] in ("Deployment", "StatefulSet", "Job"):
            spec = each["spec"]["template"]["spec"]
            claims = [{"name": "data", "emptyDir": {}}] * ("volumeClaimTemplates" in each["spec"])
            spec = spec | {"volumes": spec["volumes"] + claims}
            metadata = {"name": each["metadata"]["name"]}
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_api_server_accepts_the_chart_under_restricted_pod_security(kubeconfig, variant):
    objects = [each for each in render(VARIANTS[variant]) if each["kind"] not in CUSTOM]
    assert set(of_kind(objects, "Deployment")) == {f"troth-{name}" for name in SERVICES}
    objects += list(pods(objects))
    assert apply(kubeconfig, objects).count("(server dry run)") == len(objects)


def test_it_accepts_the_pods_and_the_service_that_dasks_operator_would_make(kubeconfig):
    [cluster] = of_kind(render(VARIANTS["bundled, with everything"]), "DaskCluster").values()
    parts = cluster["spec"]
    made = [
        {"kind": "Pod", "metadata": {"name": name, **part["metadata"]}, "spec": part["spec"]}
        for name, part in parts.items()
    ]
    name = f"{cluster['metadata']['name']}-scheduler"
    made.append(
        {"kind": "Service", "metadata": {"name": name}, "spec": parts["scheduler"]["service"]}
    )
    assert apply(kubeconfig, [it | {"apiVersion": "v1"} for it in made]).count("dry run") == 3
    assert parts["worker"]["spec"]["containers"][0]["args"][0] == f"tls://{name}.troth.svc:8786"


def test_that_server_would_refuse_a_root_pod_or_a_misspelt_field(kubeconfig):
    pod = next(pods(render(LEAST)))
    root = pod["spec"]["securityContext"] | {"runAsUser": 0}
    with pytest.raises(Failed, match="violates PodSecurity"):
        apply(kubeconfig, [pod | {"spec": pod["spec"] | {"securityContext": root}}])
    with pytest.raises(Failed, match="unknown field"):
        apply(kubeconfig, [pod | {"spec": pod["spec"] | {"volume": []}}])


def test_helm_installs_and_upgrades_it(kubeconfig):
    """The API server stores the objects. With no kubelet, nothing runs."""
    local = [f"--kubeconfig={kubeconfig}", "-ninstalled", "--create-namespace", "-f-"]
    for tag in ("1", "2"):
        values = LEAST | {"image": LEAST["image"] | {"tag": tag}}
        said = run("helm", "upgrade", "--install", "ml", CHART, *local, given=json.dumps(values))
        assert f"REVISION: {tag}" in said


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {"repository": ""}}, "Set image.repository"),
        ({"blobs": {"url": ""}}, "Set either blobs.url"),
        ({"blobs": {"url": "file:///tmp/lost"}}, "blobs.url"),
        ({"auth": {"staticTokens": False}}, "Set auth.oidc"),
        ({"auth": {"oidc": {"issuer": "i"}}}, "auth.oidc"),
        ({"auth": {"oidcProviders": [OIDC]}}, "auth.oidcProviders"),
        ({"postgres": {"host": "db", "tls": {"mode": "verify-ca"}}}, "existingSecret"),
        ({"dask": {"enabled": True}}, "Set dask.tlsSecret"),
        ({"dask": {"address": "tcp://dask:8786", "tlsSecret": "dask"}}, "dask.address"),
        ({"ingres": {"host": "a"}}, "ingres"),
        ({"nats": {"replicas": 2}}, "nats.replicas"),
    ],
)
def test_unsafe_or_misspelt_values_are_refused(values, message):
    with pytest.raises(Failed, match=message):
        render(LEAST | values)


def test_outside_servers_get_tls_and_an_empty_peer_list_admits_nobody():
    objects = render(VARIANTS["outside"])
    (audit,) = of_kind(objects, "Deployment")["troth-audit"]["spec"]["template"]["spec"][
        "containers"
    ]
    values = {variable["name"]: variable.get("value") for variable in audit["env"]}
    assert "sslmode=verify-full" in values["TROTH_DATABASE_URL"]
    assert all(url.startswith("tls://") for url in values["TROTH_NATS_URL"].split(","))
    assert not of_kind(objects, "NetworkPolicy")["troth-services"]["spec"]["ingress"]


def test_labels_volumes_and_address_blocks_reach_their_places():
    objects = render(VARIANTS["bundled, with everything"])
    for kind in ("Deployment", "StatefulSet", "Job"):
        for workload in of_kind(objects, kind).values():
            pod = workload["spec"]["template"]
            labels, (container,) = pod["metadata"]["labels"], pod["spec"]["containers"]
            assert (labels["team"], labels["app.kubernetes.io/name"]) == ("ml", "troth")
            mounted = "/etc/authorities" in [
                each["mountPath"] for each in container["volumeMounts"]
            ]
            assert mounted == (kind != "StatefulSet")
    api, _ = of_kind(objects, "NetworkPolicy")["troth-services"]["spec"]["ingress"]
    assert api["from"] == [{"namespaceSelector": {}}, {"ipBlock": {"cidr": "10.0.0.0/16"}}]


def test_a_pod_that_keda_scales_in_has_time_to_finish_its_jobs():
    deployments = of_kind(render(LEAST | {"keda": {"enabled": True}}), "Deployment")
    for name in SERVICES:
        pod = deployments[f"troth-{name}"]["spec"]["template"]["spec"]
        variables = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
        drain = int(variables["TROTH_DRAIN_SECONDS"])
        assert drain == (21600 if name in ("evaluation", "backtest") else 20)
        assert pod["terminationGracePeriodSeconds"] > 2 * drain


@pytest.mark.parametrize(
    ("nats", "limit"),
    [
        ({}, 9 * 2**30),
        ({"storage": {"size": "2T"}}, 18 * 10**11),
        ({"maxFileStore": "5G"}, 5 * 10**9),
    ],
)
def test_the_stream_may_fill_most_of_its_volume(nats, limit):
    config = of_kind(render(LEAST | {"nats": nats}), "ConfigMap")["troth-nats"]["data"]["nats.conf"]
    assert f"max_file_store: {limit}}}" in config


def test_nats_accepts_composes_configuration(tmp_path):
    folder = SecretFolder(tmp_path / "secrets")
    folder.generate()
    write_files(tmp_path / "nats", {"users.conf": users_config(folder)})
    config = shutil.copy(ROOT / "deploy/compose/nats.conf", tmp_path)
    subprocess.run([nats_program(), "-t", "--config", config], check=True)


def test_the_chart_makes_no_secret_and_each_service_gets_only_its_own():
    objects = render(LEAST)
    assert not of_kind(objects, "Secret")
    extra = {
        "audit": {"signing-key", "timestamp-url"},
        "protocol-registry": {"holdout-key"},
        "verdict": {"webhooks"},
    }
    for name in SERVICES:
        text = json.dumps(of_kind(objects, "Deployment")[f"troth-{name}"])
        keys = set(re.findall(r'"key": "([\w-]+)"', text))
        assert keys == {"tokens", f"postgres-{name}", f"nats-{name}", *extra.get(name, ())}


def compose(env_file):
    options = ["--file", ROOT / "docker-compose.yml", "--env-file", env_file]
    return json.loads(run("docker-compose", *options, "config", "--format=json", env={}))


def test_compose_accepts_its_file_and_has_no_default_password(tmp_path):
    (tmp_path / "env").write_text("")
    with pytest.raises(Failed, match="required variable"):
        compose(tmp_path / "env")

    folder = SecretFolder(tmp_path / "secrets")
    folder.generate()
    folder.add_token(new_token("O'Neil #1", "reader")[1])
    (tmp_path / "env").write_text(folder.as_env_file())
    project = compose(tmp_path / "env")
    for name in SERVICES:
        variables = project["services"][name]["environment"]
        assert variables["TROTH_TOKENS"] == folder.read("tokens")
        held = {secret for secret in PASSWORDS if folder.read(secret) in json.dumps(variables)}
        assert held == {f"postgres-{name}", f"nats-{name}"}
    for name, secret in project["secrets"].items():
        assert f"{secret['environment']}='{folder.read(name)}'" in folder.as_env_file()
    published = [port for each in project["services"].values() for port in each.get("ports", ())]
    assert {port["host_ip"] for port in published} == {LOOPBACK}


def test_each_alert_fires_on_its_fault_alone():
    assert "SUCCESS" in run("promtool", "test", "rules", ROOT / "tests/deploy/alerts_test.yaml")


def test_kustomize_gives_flaggers_hooks_the_digest_of_the_image(tmp_path):
    def built(image):
        pod = {"spec": {"containers": [{"name": "model", "image": image}]}}
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": pod}}
        files = {
            "deployment.yaml": deployment | {"metadata": {"name": "churn-model"}},
            "kustomization.yaml": {
                "resources": ["deployment.yaml", "flagger.yaml"],
                "replacements": [{"path": "flagger-digest.yaml"}],
            },
        }
        for name, document in files.items():
            (tmp_path / name).write_text(yaml.safe_dump(document))
        return of_kind(yaml.safe_load_all(run("kubectl", "kustomize", tmp_path)), "Canary")

    shutil.copytree(ROOT / "deploy/rollouts", tmp_path, dirs_exist_ok=True)
    hooks = built("localhost:5000/churn:v2@sha256:abc")["churn-model"]["spec"]["analysis"][
        "webhooks"
    ]
    assert [hook["metadata"]["artifact_digest"] for hook in hooks] == ["sha256:abc"] * 3
    with pytest.raises(Failed, match="out of bounds"):
        built("localhost:5000/churn:v2")
