"""Routers for pages: outside the API's description, under a strict policy, with errors as pages."""

import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from troth_audit.console.failures import refusal_for
from troth_audit.console.rendering import render
from troth_audit.console.sessions import Sessions
from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import (
    InvalidArgument,
    PermissionDenied,
    TrothError,
    Unauthenticated,
)
from troth_domain.commands import ALL_PROJECTS
from troth_runtime.http.problems import STATUS, note_loss

HOME = "/console/verdicts"
_PAGE = r"/console(/[\w-]+(\.\w+)?)+(\?[!-~]*)?"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def local_page(asked: str) -> str:
    """Where to go next: only ever a page of the console."""
    return asked if re.fullmatch(_PAGE, asked) else HOME


def sessions_of(request: Request) -> Sessions:
    audit = request.app.state.running["audit"]
    return Sessions(audit.signer.keyring, audit.blobs.store)


class _OpenPage(APIRoute):
    async def admit(self, request: Request) -> None:
        if "\x00" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            raise InvalidArgument("invalid_text", "The URL holds a NUL. Remove it.")
        if request.method == "POST" and _from_elsewhere(request):
            raise PermissionDenied(
                "form_from_elsewhere", "Another site sent this form. Use the console's own."
            )

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                await self.admit(request)
                response = await handle(request)
            except Exception as error:
                response = _refusal(request, refusal_for(error))
            response.headers.update(_HEADERS)
            response.headers.setdefault("Cache-Control", "no-store")
            return response

        return answer


class _GuardedPage(_OpenPage):
    async def admit(self, request: Request) -> None:
        sessions = sessions_of(request)
        token = await sessions.token(request)
        try:
            identity = await request.app.state.authenticator.identify(token)
        except (Unauthenticated, PermissionDenied):
            raise Unauthenticated(
                "session_ended", "Your session has ended, because its token is no longer good."
            ) from None
        preferred = (sessions.chosen(request), *identity.projects, DEFAULT_PROJECT)
        project = next(name for name in preferred if name and identity.role_in(name))
        request.state.identity, request.state.caller = identity, identity.caller(project)
        request.state.has_choice = (
            project != DEFAULT_PROJECT
            or await request.app.state.running["audit"].projects.several()
            if ALL_PROJECTS in identity.roles
            else len(identity.projects) > 1
        )
        await super().admit(request)


def page_router(*, guarded: bool = True) -> APIRouter:
    return APIRouter(route_class=_GuardedPage if guarded else _OpenPage, include_in_schema=False)


def sign_in_page(request: Request, then: str, error: TrothError | None = None) -> Response:
    status = STATUS[error.code] if error else 200
    return render(request, "sign_in.html", status, then=then, error=error)


def _refusal(request: Request, error: TrothError | None) -> Response:
    if isinstance(error, Unauthenticated):
        query = request.scope["query_string"].decode("latin-1")
        asked = request.scope["path"] + (query and f"?{query}")
        response = sign_in_page(request, asked, error)
        if request.method == "GET" and request.headers.get("sec-fetch-dest") in (None, "document"):
            sessions_of(request).remember(request, response, local_page(asked))
        return response
    if error:
        note_loss(error)
    return render(request, "error.html", STATUS[error.code] if error else 500, error=error)


def _from_elsewhere(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site over TLS and to loopback, and Origin with every POST."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
