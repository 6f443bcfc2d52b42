"""Templates. Every value passes through autoescaping, so users' text stays text."""

import json
from base64 import b64encode
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChainableUndefined, Environment, PackageLoader

from troth_contracts.events import kind_of
from troth_reports.formatting import in_reading_order, percent
from troth_reports.jobs import why_failed
from troth_reports.verdict.standing import MATCHED_BY, NO_LOOK_ON_RECORD


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    filters = values.get("filters")
    in_force = filters.model_dump(exclude_defaults=True) if filters else {}

    def here(**changes: object) -> str:
        """This page's address, with its filters kept."""
        return "?" + urlencode({name: v for name, v in (in_force | changes).items() if v})

    values |= {name: getattr(request.state, name, None) for name in ("caller", "has_choice")}
    values |= {"here": here, "path": request.scope["path"]}
    return HTMLResponse(_environment().get_template(template).render(values), status)


def static_file(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def _kind(type_: str) -> str:
    return kind_of(type_) or "unknown.event"


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=in_reading_order,
        # An entry that cannot be decoded has no data, and must not take its page down.
        undefined=ChainableUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"MATCHED_BY": MATCHED_BY, "NO_LOOK_ON_RECORD": NO_LOOK_ON_RECORD}
    environment.filters |= {
        "kind": lambda entry: _kind(entry.type),
        "kind_of": _kind,
        "why_failed": why_failed,
        "moment": _moment,
        "thousands": lambda number: f"{number or 0:,}",
        "percent": percent,
        "base64": lambda raw: b64encode(raw).decode(),
        "indented": lambda document: json.dumps(document, indent=2, ensure_ascii=False),
    }
    return environment
