"""All of the console's routes, with the few that need no session."""

from functools import cache
from hashlib import sha256
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from troth_audit.console import (
    backtests,
    bypasses,
    erasures,
    holdouts,
    human_checks,
    ledger,
    models,
    projects,
    protocols,
    reports,
    sign_in,
    studies,
    verdicts,
)
from troth_audit.console.failures import no_such_page
from troth_audit.console.rendering import static_file
from troth_audit.console.routing import HOME, page_router
from troth_reports.formats.html import stylesheet

_MEDIA_TYPES = {
    "console.css": "text/css",
    "forms.js": "text/javascript",
    "live.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}

_for_programs = APIRouter(include_in_schema=False)
_for_programs.post("/console/links")(sign_in.issue_link)
_open, _elsewhere = page_router(guarded=False), page_router()


@_open.get("/")
@_open.get("/console")
@_open.get("/console/")
async def go_home() -> Response:
    return RedirectResponse(HOME, 303)


@_open.get("/console/static/{name}")
async def get_static(
    request: Request, name: Literal["console.css", "forms.js", "live.js", "icon.svg"]
) -> Response:
    content, tag = _asset(name)
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, headers)
    return Response(content, 200, headers, _MEDIA_TYPES[name])


@_elsewhere.get("/console/{rest:path}")
async def refuse_other_pages() -> Response:
    raise no_such_page()


@cache
def _asset(name: str) -> tuple[bytes, str]:
    content = ((stylesheet() if name.endswith(".css") else "") + static_file(name)).encode()
    return content, f'"{sha256(content).hexdigest()[:16]}"'


routers = [
    _for_programs,
    _open,
    *(area.router for area in (sign_in, projects, verdicts, reports, models, human_checks)),
    *(
        area.router
        for area in (protocols, studies, holdouts, backtests, bypasses, erasures, ledger)
    ),
    _elsewhere,
]
