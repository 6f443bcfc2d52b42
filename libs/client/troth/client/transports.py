"""The two loops that drive calls: one blocks, and the other awaits."""

import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import httpx
from pydantic_core import to_json, to_jsonable_python

from troth.client.calls import Awaiting, Blocking, Compute, Pause, Request, Steps
from troth.client.connection import find_connection, find_project
from troth.client.retries import Outcome, with_retries
from troth.saving import replacing
from troth_contracts.errors import InvalidArgument
from troth_contracts.projects import PROJECT_HEADER, checked_project

R = TypeVar("R")

_CHUNK = 2**20
_SLOW = httpx.Timeout(24 * 3600, connect=10.0)


class _Transport:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        token_file: str | Path | None = None,
        project: str | None = None,
        timeout: float = 600.0,
        patience: float = 15.0,
    ) -> None:
        """`timeout` bounds the silence on one request, which includes reading a large table.
        A copy from object storage and a snapshot of over 500 MB have a day.
        `patience` is how long a busy or unreachable server is tried again."""
        connection = find_connection(url, token, token_file)
        self.url = connection.url
        self.project = find_project(project)
        named = {} if self.project is None else {PROJECT_HEADER: checked_project(self.project)}
        self._patience = patience
        try:
            address = httpx.URL(connection.url)
        except httpx.InvalidURL as error:
            raise InvalidArgument("invalid_url", f"Mend the server's URL: {error}.") from None

        def authorize(request: httpx.Request) -> httpx.Request:
            request.headers["Authorization"] = f"Bearer {connection.current_token()}"
            return request

        self._open(
            base_url=address,
            auth=authorize,
            headers=named,
            timeout=httpx.Timeout(timeout, connect=10.0),
            # A proxy from the environment cannot reach this machine's loopback, and would see
            # the token.
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),
            # Plain HTTP needs no certificates, and loading them is the slowest part of starting.
            # SSL_CERT_FILE counts on loopback too, as through a forwarded port.
            verify=httpx.create_ssl_context()
            if address.scheme == "https"
            else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def _open(self, **settings: Any) -> None:
        raise NotImplementedError


class BlockingTransport(_Transport, Blocking):
    def _open(self, **settings: Any) -> None:
        self._http = httpx.Client(**settings)

    def close(self) -> None:
        """Close the connections, as the end of a `with` block does.

        >>> client.close()
        """
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, steps: Steps[R]) -> R:
        outcome: Any = None
        with closing(with_retries(steps, self._patience)) as driven:
            while True:
                try:
                    step = driven.send(outcome)
                except StopIteration as end:
                    return cast(R, end.value)
                match step:
                    case Request():
                        outcome = self._send(step)
                    case Pause(seconds):
                        time.sleep(seconds)
                    case Compute(do):
                        do()

    def _send(self, request: Request) -> Outcome:
        try:
            with self._http.stream(**_arguments(request, _chunks)) as response:
                if request.save_to and response.is_success:
                    with replacing(request.save_to) as file:
                        file.writelines(response.iter_bytes())
                else:
                    response.read()
        except httpx.RequestError as error:
            return error
        return response


class AwaitingTransport(_Transport, Awaiting):
    def _open(self, **settings: Any) -> None:
        self._http = httpx.AsyncClient(**settings)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _run(self, steps: Steps[R]) -> R:
        import anyio

        outcome: Any = None
        with closing(with_retries(steps, self._patience)) as driven:
            while True:
                try:
                    step = driven.send(outcome)
                except StopIteration as end:
                    return cast(R, end.value)
                match step:
                    case Request():
                        outcome = await self._send(step)
                    case Pause(seconds):
                        await anyio.sleep(seconds)
                    case Compute(do):
                        await anyio.to_thread.run_sync(do)

    async def _send(self, request: Request) -> Outcome:
        try:
            async with self._http.stream(**_arguments(request, _awaited_chunks)) as response:
                if request.save_to and response.is_success:
                    with replacing(request.save_to) as file:
                        async for chunk in response.aiter_bytes():
                            file.write(chunk)
                else:
                    await response.aread()
        except httpx.RequestError as error:
            return error
        return response


def _arguments(request: Request, chunks: Callable[[Path], object]) -> dict[str, Any]:
    content: object = request.upload
    headers = {}
    if isinstance(request.upload, Path):
        # With its length stated, a file over the limit is refused before it is sent.
        content = chunks(request.upload)
        headers["Content-Length"] = str(request.upload.stat().st_size)
    elif request.json is not None:
        content = to_json(request.json, exclude_none=True, fallback=_plain)
        headers["Content-Type"] = "application/json"
    params = {name: value for name, value in request.params.items() if value is not None}
    return {
        "method": request.method,
        "url": request.path,
        "params": to_jsonable_python(params),
        "content": content,
        "headers": headers,
        "timeout": _SLOW if request.slow else httpx.USE_CLIENT_DEFAULT,
    }


def _plain(value: Any) -> Any:
    """Hyperparameters and class values often come from NumPy."""
    if not hasattr(value, "tolist"):
        raise InvalidArgument("not_json", f"{type(value).__name__} has no JSON form. Send text.")
    return value.tolist()


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _CHUNK), b"")


async def _awaited_chunks(path: Path) -> AsyncIterator[bytes]:
    import anyio

    async with await anyio.open_file(path, "rb") as file:
        while chunk := await file.read(_CHUNK):
            yield chunk
