"""Signing in, with a token or a one-time link, and signing out."""

from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from troth_audit.console import links
from troth_audit.console.routing import HOME, local_page, page_router, sessions_of, sign_in_page
from troth_audit.console.sessions import MAX_TOKEN_BYTES, require_fits, token_too_long
from troth_audit.context import CurrentAudit
from troth_contracts.console import SignInLink
from troth_contracts.errors import TrothError, Unauthenticated
from troth_contracts.projects import checked_project
from troth_runtime.http.routing import bearer_token, named_project

router = page_router(guarded=False)

_SIGN_IN = "/console/sign-in"
_MAX_FORM_BYTES = 4 * MAX_TOKEN_BYTES


async def issue_link(request: Request, audit: CurrentAudit) -> SignInLink:
    """A session cannot ask for one: it takes the token itself."""
    token = require_fits(bearer_token(request))
    identity = await request.app.state.authenticator.identify(token)
    if project := named_project(request):
        await audit.projects.require(identity.caller(project).project)
    path = f"{_SIGN_IN}?code={await links.issue(audit.blobs.store, token)}"
    return SignInLink(path=f"{path}&project={project}" if project else path)


@router.get(_SIGN_IN)
async def follow_link(
    request: Request,
    audit: CurrentAudit,
    code: str | None = None,
    project: str | None = None,
    then: str | None = None,
) -> Response:
    then = local_page(then or sessions_of(request).remembered(request))
    if code is None:
        return sign_in_page(request, then)
    try:
        project = project and checked_project(project)
        return await _signed_in(request, await links.redeem(audit.blobs.store, code), then, project)
    except TrothError as error:
        return sign_in_page(request, then, error)


@router.post(_SIGN_IN)
async def give_token(request: Request) -> Response:
    then = HOME
    try:
        form = await _form(request)
        then = local_page(form.get("then", ""))
        return await _signed_in(request, form.get("token", "").strip(), then)
    except TrothError as error:
        return sign_in_page(request, then, error)


@router.post("/console/sign-out")
async def sign_out(request: Request) -> Response:
    response = RedirectResponse(_SIGN_IN, 303)
    await sessions_of(request).close(request, response)
    return response


async def _signed_in(
    request: Request, token: str, then: str, project: str | None = None
) -> Response:
    try:
        await request.app.state.authenticator.identify(require_fits(token))
    except Unauthenticated as error:
        if error.reason != "token_unknown":
            raise
        raise Unauthenticated(
            "token_unknown", "This token is not known here. Paste all of it, and nothing else."
        ) from None
    response = RedirectResponse(then, 303)
    sessions = sessions_of(request)
    await sessions.open(request, response, token)
    sessions.choose(request, response, project)
    sessions.remember(request, response, None)
    return response


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise token_too_long()
    return dict(parse_qsl(body.decode("latin-1")))
