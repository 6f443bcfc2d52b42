"""One-time sign-in links.

A link holds a random code and nothing else. Until it is used, the token waits in the blob store,
encrypted under that code, so any replica can honour the link and only its holder can open it.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from cryptography.fernet import InvalidToken
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import ObjectStore

from troth_audit.console.sessions import cipher
from troth_contracts.console import SIGN_IN_LINK_MINUTES
from troth_contracts.errors import Unauthenticated, Unavailable

_FOLDER = "sign-in/v1"
_LIFE = timedelta(minutes=SIGN_IN_LINK_MINUTES)


async def issue(store: ObjectStore, token: str) -> str:
    code = secrets.token_urlsafe(24)
    with _storing():
        await _sweep(store)
        await store.put_async(_path(code), cipher(code).encrypt(token.encode()))
    return code


async def redeem(store: ObjectStore, code: str) -> str:
    with _storing(), suppress(FileNotFoundError, AlreadyExistsError, InvalidToken):
        sealed = bytes(await (await store.get_async(_path(code))).bytes_async())
        token = cipher(code).decrypt(sealed, _LIFE.seconds).decode()
        # Of any number who race, on any replicas, the store lets exactly one create this.
        await store.put_async(f"{_path(code)}.used", b"", mode="create")
        await store.delete_async(_path(code))
        return token
    raise Unauthenticated(
        "link_spent",
        f"A sign-in link works once, within {SIGN_IN_LINK_MINUTES} minutes, and this one no longer "
        "does. Get another, or give a token.",
    )


async def _sweep(store: ObjectStore) -> None:
    long_lapsed = datetime.now(UTC) - 2 * _LIFE
    for found in await store.list(_FOLDER).collect_async():
        if found["last_modified"] < long_lapsed:
            with suppress(FileNotFoundError):
                await store.delete_async(found["path"])


def _path(code: str) -> str:
    return f"{_FOLDER}/{sha256(code.encode()).hexdigest()}"


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable(
            "sign_in_links_unavailable",
            "The blob store, which holds sign-in links, failed. Sign in with a token instead.",
        ) from error
