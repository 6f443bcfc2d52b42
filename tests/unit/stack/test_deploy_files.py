"""deploy/ and the docs repeat names from the code. These keep them in step."""

import re
from pathlib import Path

import yaml

from troth_contracts.topology import CONSUMERS, ROUTE_PREFIXES
from troth_runtime.hosting import LogSettings
from troth_runtime.settings import Settings

ROOT = Path(__file__).parents[3]
FILES = ROOT / "deploy/helm/troth/files"


def test_the_chart_and_compose_route_and_scale_as_the_topology_says():
    chart = yaml.safe_load((FILES / "topology.yaml").read_text())
    compose = yaml.safe_load((ROOT / "deploy/compose/routes.yaml").read_text())["http"]["routers"]
    for name in ROUTE_PREFIXES.keys() - {"audit"}:
        assert chart["routes"][name] == [f"/v1/{prefix}" for prefix in ROUTE_PREFIXES[name]]
        assert f"({'|'.join(ROUTE_PREFIXES[name])})" in compose[name]["rule"]
    for name, consumers in chart["jobs"].items():
        assert consumers == [consumer.name for consumer in CONSUMERS if consumer.service == name]


def test_every_setting_says_what_it_is_for():
    page = (ROOT / "docs/generated/settings.md").read_text()
    explained = re.findall(r"^- \*\*`TROTH_(\w+)`\*\*(?: \(.*?\))?: \S", page, re.MULTILINE)
    fields = Settings.model_fields | LogSettings.model_fields
    assert [name for name in fields if name.upper() not in explained] == []
