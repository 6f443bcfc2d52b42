"""A session is the reader's token, encrypted into a cookie under the ledger's signing key.

So any replica can open it, nothing is stored, and the token is checked again on every page. The API
reads no cookie, and a cookie's holder cannot get the token out of it.
"""

import hmac
from base64 import urlsafe_b64encode
from hashlib import sha256

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from fastapi import Request, Response

from troth_contracts.errors import TooLarge, Unauthenticated
from troth_ledger.keyring import Keyring

SESSION_SECONDS = 12 * 3600
MAX_TOKEN_BYTES = 8000

# A browser drops a cookie of over 4,096 bytes, and a JWT that lists many groups is longer.
_PART_BYTES, _PARTS = 3800, 3
_PATH = "/console"


def cipher(secret: str) -> Fernet:
    return Fernet(urlsafe_b64encode(hmac.digest(secret.encode(), b"troth console v1", "sha256")))


class Sessions:
    def __init__(self, keyring: Keyring) -> None:
        # The oldest key seals, since a replica may not have read a new one yet.
        self._cipher = MultiFernet([cipher(key.secret()) for key in reversed(keyring.signers)])
        # Cookies know no ports, so two stacks on one machine need different names.
        ledger = sha256(keyring.name.encode()).hexdigest()[:8]
        self._names = [f"troth-{ledger}-{part}" for part in range(_PARTS)]

    def open(self, request: Request, response: Response, token: str) -> None:
        sealed = self._cipher.encrypt(require_fits(token).encode()).decode()
        secure = _over_tls(request)
        for part, name in enumerate(self._names):
            if value := sealed[part * _PART_BYTES :][:_PART_BYTES]:
                response.set_cookie(
                    name,
                    value,
                    SESSION_SECONDS,
                    path=_PATH,
                    secure=secure,
                    httponly=True,
                    samesite="lax",
                )
            elif name in request.cookies:
                response.delete_cookie(name, _PATH)

    def token(self, request: Request) -> str:
        sealed = "".join(request.cookies.get(name, "") for name in self._names)
        if not sealed:
            raise Unauthenticated("not_signed_in", "Sign in to read this page.")
        try:
            return self._cipher.decrypt(sealed.encode(), SESSION_SECONDS).decode()
        except InvalidToken:
            raise Unauthenticated("session_ended", "Your session has ended.") from None

    def close(self, response: Response) -> None:
        for name in self._names:
            response.delete_cookie(name, _PATH)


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


def _over_tls(request: Request) -> bool:
    """TLS may end at a proxy. A header that lies only makes its sender's own cookie stricter."""
    claims = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    return any(claim.startswith("https") for claim in (request.url.scheme, *claims))
