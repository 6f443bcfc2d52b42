"""A session is the reader's token, encrypted into a cookie under the ledger's signing key.

So any replica can open it, and the token is checked again on every page. The API reads no cookie,
and a cookie's holder cannot get the token out of it. A token too long for a cookie waits in the
blob store, encrypted under a random code, and the cookie holds that code instead.
"""

from contextlib import suppress
from datetime import timedelta
from hashlib import sha256

from cryptography.fernet import InvalidToken, MultiFernet
from fastapi import Request, Response
from obstore.store import ObjectStore

from troth_audit.console.stored_tokens import StoredTokens, cipher
from troth_contracts.errors import TooLarge, Unauthenticated, Unavailable
from troth_ledger.keyring import Keyring

SESSION_SECONDS = 12 * 3600
MAX_TOKEN_BYTES = 8000

# By default nginx answers 502 if all of a response's headers exceed 4 kB. Encrypting adds a third.
_COOKIE_TOKEN_BYTES = 2000
_STORED = "stored "  # No token holds a space.
_PATH = "/console"
_ASKED_SECONDS = 1800
_ASKED_CHARACTERS = 700


class Sessions:
    def __init__(self, keyring: Keyring, store: ObjectStore) -> None:
        # The oldest key seals, since a replica may not have read a new one yet.
        self._cipher = MultiFernet([cipher(key.secret()) for key in reversed(keyring.signers)])
        # Cookies know no ports, so two stacks on one machine need different names.
        self._name = f"troth-{sha256(keyring.name.encode()).hexdigest()[:8]}-0"
        self._choice = f"{self._name}-in"
        self._asked = f"{self._name}-then"
        self._stored = StoredTokens(store, "sessions/v1", timedelta(seconds=SESSION_SECONDS))

    async def open(self, request: Request, response: Response, token: str) -> None:
        if len(require_fits(token).encode()) > _COOKIE_TOKEN_BYTES:
            token = _STORED + await self._stored.put(token)
        _set_cookie(request, response, self._name, self._cipher.encrypt(token.encode()).decode())

    def choose(self, request: Request, response: Response, project: str | None) -> None:
        """The choice grants nothing: each page checks it against the token."""
        if project:
            _set_cookie(request, response, self._choice, project)
        elif self.chosen(request):
            response.delete_cookie(self._choice, _PATH)

    def chosen(self, request: Request) -> str | None:
        return request.cookies.get(self._choice)

    def remember(self, request: Request, response: Response, page: str | None) -> None:
        """The page that was asked for before signing in, since a link cannot know it."""
        if page and len(page) <= _ASKED_CHARACTERS:
            _set_cookie(request, response, self._asked, page, _ASKED_SECONDS)
        elif self.remembered(request):
            response.delete_cookie(self._asked, _PATH)

    def remembered(self, request: Request) -> str:
        return request.cookies.get(self._asked, "")

    async def token(self, request: Request) -> str:
        if not request.cookies.get(self._name):
            raise Unauthenticated("not_signed_in", "Sign in to read this page.")
        held = self._held(request)
        token = await self._stored.get(held[len(_STORED) :]) if held.startswith(_STORED) else held
        if not token:
            raise Unauthenticated("session_ended", "Your session has ended.")
        return token

    async def close(self, request: Request, response: Response) -> None:
        response.delete_cookie(self._name, _PATH)
        self.choose(request, response, None)
        if (held := self._held(request)).startswith(_STORED):
            with suppress(Unavailable):  # The cookie goes all the same.
                await self._stored.delete(held[len(_STORED) :])

    def _held(self, request: Request) -> str:
        try:
            sealed = request.cookies.get(self._name, "").encode()
            return self._cipher.decrypt(sealed, SESSION_SECONDS).decode()
        except InvalidToken:
            return ""


def require_fits(token: str) -> str:
    if len(token.encode()) > MAX_TOKEN_BYTES:
        raise token_too_long()
    return token


def token_too_long() -> TooLarge:
    return TooLarge(
        "token_too_long",
        f"The console takes a token of up to {MAX_TOKEN_BYTES:,} bytes. Paste the token alone, or "
        "ask your identity provider for one with fewer claims.",
    )


def _set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int = SESSION_SECONDS
) -> None:
    response.set_cookie(
        name,
        value,
        seconds,
        path=_PATH,
        secure=_over_tls(request),
        httponly=True,
        samesite="lax",
    )


def _over_tls(request: Request) -> bool:
    """TLS may end at a proxy. A header that lies only makes its sender's own cookie stricter."""
    claims = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    return any(claim.startswith("https") for claim in (request.url.scheme, *claims))
