"""Write OpenAPI, AsyncAPI, the JSON Schemas and the reason codes, or with --check compare them."""

import json
import pkgutil
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from reasons import reasons
from troth_contracts.events import event_classes
from troth_contracts.topology import NOUNS, SERVICES
from troth_runtime.http.app import openapi
from troth_runtime.service import find_service

HERE = Path(__file__).parent
SCHEMAS = {
    "backtest-report": "backtests.BacktestReport",
    "gate-policy": "gate.GatePolicy",
    "leaderboard": "leaderboard.Leaderboard",
    "local-run": "local_runs.LocalRunConfig",
    "protocol": "protocol.ProtocolTerms",
    "protocol-definition": "definitions.ProtocolDefinition",
    "report": "report.Report",
}
_TEXT = {"type": "string"}
_ENVELOPE = {
    "specversion": {"const": "1.0"},
    "schemaversion": {"const": 1},
    "datacontenttype": {"const": "application/json"},
    "time": {"type": "string", "format": "date-time"},
    "sequence": {"type": "string", "pattern": "^[0-9]{20}$"},
    "prevhash": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
    "aggregateversion": {"type": "integer"},
    **dict.fromkeys(
        ["id", "source", "subject", "topic", "actor", "aggregate", "idempotencykey"], _TEXT
    ),
}


def asyncapi() -> dict[str, Any]:
    owners = {noun: service for service, nouns in NOUNS.items() for noun in nouns}
    references, definitions = models_json_schema(
        [(event, "validation") for event in event_classes().values()],
        ref_template="#/components/schemas/{model}",
    )
    channels, operations = {}, {}
    for event in event_classes().values():
        types = [f"troth.{event.kind}.v{n}" for n, up in event.upcasters.items() if up is dict]
        written = {"enum": [*types, event.event_type()]} if types else {"const": event.event_type()}
        fields = {"type": written, "data": references[event, "validation"]}
        payload = {
            "type": "object",
            "required": sorted(_ENVELOPE | fields),
            "properties": _ENVELOPE | fields | {"traceparent": _TEXT},
        }
        channels[event.kind] = {
            "address": event.topic_pattern(),
            "parameters": {name: {} for name in event.topic_fields()},
            "messages": {event.__name__: {"name": event.event_type(), "payload": payload}},
        }
        operations[event.kind] = {
            "action": "send",
            "channel": {"$ref": f"#/channels/{event.kind}"},
            "tags": [{"name": owners[event.kind.partition(".")[0]]}],
        }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Troth events", "version": version("troth")},
        "defaultContentType": "application/cloudevents+json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": definitions["$defs"]},
    }


def documents() -> Iterator[tuple[str, Any]]:
    yield "openapi.json", openapi([find_service(name) for name in SERVICES])
    yield "asyncapi.json", asyncapi()
    yield "reasons.json", reasons(HERE.parent)
    for name, where in SCHEMAS.items():
        model: type[BaseModel] = pkgutil.resolve_name(f"troth_contracts.{where}")
        dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        yield f"schemas/{name}.json", dialect | model.model_json_schema()


def main(check: bool) -> None:
    stale = []
    for name, document in documents():
        path, text = HERE / name, json.dumps(document, indent=1) + "\n"
        if not check:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            stale.append(name)
    if stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run `make contracts`.")


if __name__ == "__main__":
    main(check="--check" in sys.argv)
