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


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def here(**changes: object) -> str:
        """This page's address, with its filters kept."""
        kept = {
            name: value for name, value in (dict(request.query_params) | changes).items() if value
        }
        return f"?{urlencode(kept)}"

    values |= {"caller": getattr(request.state, "caller", None), "here": here}
    return HTMLResponse(_environment().get_template(template).render(values), status)


def static_file(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def _kind(type_: str) -> str:
    """`verdict.issued`, for `troth.verdict.issued.v1`."""
    return ".".join(type_.split(".")[1:3])


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        # The ledger takes any data, and one odd entry must not take its page down.
        undefined=ChainableUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda entry: _kind(entry.type),
        "short_type": lambda type_: _kind(type_) if type_.endswith(".v1") else type_,
        "moment": _moment,
        "thousands": "{:,}".format,
        "base64": lambda raw: b64encode(raw).decode(),
        "indented": lambda document: json.dumps(document, indent=2, ensure_ascii=False),
    }
    return environment
