"""A worker process's own connection to PostgreSQL, for the indexes that it reads and fills."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from sqlalchemy.ext.asyncio import AsyncEngine

from troth_runtime.database import DATABASE_DOWN, open_engine, storage_error
from troth_runtime.settings import Settings

T = TypeVar("T")

_SESSION = {
    "synchronous_commit": "off",  # A commit that a crash takes back is simply done again.
    "enable_seqscan": "off",  # A plan that was made for an empty index outlives its growth.
    "jit": "off",
}

_runner = asyncio.Runner()
_kept_open = AsyncExitStack()
_engines: dict[str, AsyncEngine] = {}


def with_engine(settings: Settings, service: str, work: Callable[[AsyncEngine], Awaitable[T]]) -> T:
    """The connection lasts as long as the process, since opening one outlasts a small job."""

    async def run() -> T:
        url = settings.database_url.get_secret_value()
        if url not in _engines:
            opening = open_engine(settings, service, **_SESSION)
            _engines[url] = await _kept_open.enter_async_context(opening)
        return await work(_engines[url])

    try:
        return _runner.run(run())
    except DATABASE_DOWN as error:
        raise storage_error(error) from error
