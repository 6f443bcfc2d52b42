"""A request's body on disk, for one that is too large to hold in memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Request
from starlette.requests import ClientDisconnect

from troth_contracts.errors import InvalidArgument
from troth_runtime.scratch import scratch_folder


@asynccontextmanager
async def spooled_body(
    request: Request, check_size: Callable[[int], Awaitable[None]]
) -> AsyncIterator[Path]:
    """`check_size` may refuse the stated length, and then the length so far."""
    await check_size(int(request.headers.get("content-length", 0)))
    with scratch_folder() as scratch:
        with (path := scratch / "body").open("wb") as spool:
            try:
                async for chunk in request.stream():
                    await check_size(spool.tell() + len(chunk))
                    await asyncio.to_thread(spool.write, chunk)
            except ClientDisconnect:
                raise InvalidArgument(
                    "upload_cut_short", "The upload broke off. Repeat it."
                ) from None
        yield path
