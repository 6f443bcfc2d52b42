"""Who is calling, from a bearer token: a static one, stored hashed, or an OIDC JWT."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, Request

from troth_contracts.errors import FailedPrecondition, Unauthenticated
from troth_domain.commands import Caller, Identity, Role
from troth_runtime.cancelling import cancel_all
from troth_runtime.http.oidc import Providers
from troth_runtime.settings import Settings, StaticToken


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self._providers = Providers(settings)
        if not (settings.tokens or self._providers):
            raise FailedPrecondition(
                "no_authentication",
                "No authentication is configured. Set TROTH_TOKENS (see `troth token`) or the "
                "TROTH_OIDC_* variables.",
            )
        self.trust(settings.tokens)

    def trust(self, tokens: Iterable[StaticToken]) -> None:
        """Replace the static tokens."""
        self._static = {
            t.sha256: Identity.granted(t.subject, [(t.project, t.role)]) for t in tokens
        }

    @asynccontextmanager
    async def fetching_keys(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._providers.keep_fresh())
        try:
            yield
        finally:
            await cancel_all([task])

    async def caller(self, token: str, project: str | None = None) -> Caller:
        return (await self.identify(token)).caller(project)

    async def identify(self, token: str) -> Identity:
        if known := self._static.get(token_digest(token)):
            return known
        if not self._providers:
            raise Unauthenticated(
                "token_unknown", "This token is not known here. Check TROTH_TOKEN and TROTH_URL."
            )
        return await self._providers.identify(token)


def _holding(role: Role, *, everywhere: bool = False) -> Any:
    async def check(request: Request) -> Caller:
        caller: Caller = request.state.caller
        (caller.require_everywhere if everywhere else caller.require)(role)
        return caller

    return Depends(check)


Reader = Annotated[Caller, _holding("reader")]
Author = Annotated[Caller, _holding("author")]
Steward = Annotated[Caller, _holding("steward")]
Admin = Annotated[Caller, _holding("admin", everywhere=True)]
