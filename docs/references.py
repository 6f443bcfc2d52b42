"""The references for operators and integrators: settings, routes, events, metrics and backtests."""

import inspect
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from fields import describe, describe_nested
from prometheus_client.metrics import MetricWrapperBase

from troth_contracts import audit, backtests, injection
from troth_contracts.errors import TrothError
from troth_contracts.evaluations import VerdictIssued
from troth_contracts.events import event_classes
from troth_contracts.labels import LabelRule
from troth_domain.quotas import Quota
from troth_runtime.hosting import LogSettings
from troth_runtime.http.problems import STATUS
from troth_runtime.jobs.cluster import ClusterSettings
from troth_runtime.jobs.memory import MemorySettings
from troth_runtime.settings import OidcProvider, Settings, StaticToken, Webhook
from troth_runtime.telemetry import metrics
from troth_stats.threads import thread_count

ROOT = Path(__file__).parents[1]


def _docstring(owner: object) -> str:
    """Its own, and never an inherited one."""
    return inspect.cleandoc(owner.__doc__ or "")


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(' '.join(it.split()) for it in line)} |" for line in lines)


def settings() -> Iterator[str]:
    yield "# Settings"
    for model in (Settings, MemorySettings, ClusterSettings, LogSettings):
        yield from describe(model, spell=lambda name: f"TROTH_{name.upper()}")
    yield f"- **`TROTH_THREADS`**: {' '.join(_docstring(thread_count).split())}"
    yield "The limits on files are in [their own reference](files.md)."
    yield from describe_nested(StaticToken, OidcProvider, Webhook, Quota)


def _route(operation: dict[str, Any], schemas: dict[str, Any]) -> Iterator[str]:
    def listed(required: dict[str, bool]) -> str:
        return ", ".join(f"**`{it}`**" if must else f"`{it}`" for it, must in required.items())

    yield operation.get("description") or f"{operation['summary'].capitalize()}."
    query = [it for it in operation.get("parameters", ()) if it["in"] == "query"]
    if query:
        yield f"Query: {listed({it['name']: it['required'] for it in query})}."
    for kind, content in operation.get("requestBody", {}).get("content", {}).items():
        schema = content.get("schema", {})
        forms = schema.get("anyOf", [schema])
        bodies = [schemas[it["$ref"].rpartition("/")[2]] for it in forms if "$ref" in it]
        fields = [
            listed({name: name in body.get("required", ()) for name in body["properties"]})
            for body in bodies
        ]
        yield f"Body: {'; or else '.join(fields) or f'`{kind}`'}."


def http() -> Iterator[str]:
    api = json.loads((ROOT / "contracts/openapi.json").read_text())
    yield "# HTTP routes"
    yield (
        "Required fields are bold. [The reference](../reference.md#http) has the rules that all "
        "routes share, and [openapi.json](../../contracts/openapi.json) has every type and answer."
    )
    by_tag = defaultdict(list)
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            by_tag[operation["tags"][0]].append((f"{method.upper()} {path}", operation))
    for tag, routes in by_tag.items():
        yield f"## {tag.capitalize()}"
        for name, operation in routes:
            yield f"### `{name}`"
            yield from _route(operation, api["components"]["schemas"])
    yield "## Errors"
    yield _table(
        ("`code`", "Status", "In Python", "Meaning"),
        (
            (f"`{it.code}`", f"{STATUS[it.code]:d}", f"`{it.__name__}`", _docstring(it))
            for it in sorted(TrothError.__subclasses__(), key=lambda it: STATUS[it.code])
        ),
    )


def events() -> Iterator[str]:
    yield "# Events"
    yield from describe_nested(VerdictIssued, inputs=False)
    yield "## Subjects"
    yield "[asyncapi.json](../../contracts/asyncapi.json) has the fields of each."
    yield _table(
        ("Subject", "Newest type", "Meaning"),
        (
            (f"`{event.topic_pattern()}`", f"`{event.event_type()}`", _docstring(event))
            for _, event in sorted(event_classes().items())
        ),
    )
    yield from describe_nested(audit.AuditEvent, audit.Receipt, audit.Attempt, inputs=False)


def monitoring() -> Iterator[str]:
    yield "# Alerts and metrics"
    yield "## Alerts"
    rules = yaml.safe_load((ROOT / "deploy/helm/troth/files/alerts.yaml").read_text())
    for rule in rules["groups"][0]["rules"]:
        yield f"### `{rule['alert']}`"
        yield f"{rule['labels']['severity'].capitalize()}. {rule['annotations']['summary']}"
        yield rule["annotations"]["description"]
    yield "## Metrics"
    rows = []
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + ("_total" if family.type == "counter" else "")
            labels = ", ".join(f"`{label}`" for label in metric._labelnames)
            rows.append((f"`{name}`", family.type, labels, family.documentation))
    yield _table(("Metric", "Type", "Labels", "Meaning"), rows)


def backtests_and_harness() -> Iterator[str]:
    yield "# Backtests and the harness"
    yield from describe_nested(backtests.BacktestRequest)
    rules = {LabelRule: "protocol.md"}
    yield from describe_nested(backtests.BacktestReport, inputs=False, elsewhere=rules)
    yield from describe_nested(injection.Fixture, injection.InjectionResult)


PAGES = {
    "settings.md": settings,
    "http.md": http,
    "events.md": events,
    "monitoring.md": monitoring,
    "backtests.md": backtests_and_harness,
}
