"""Run services in this process until it is told to stop, then drain them."""

import asyncio
import gc
import resource
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import uvicorn
import uvloop
from fastapi import FastAPI
from prometheus_client import disable_created_metrics, start_http_server
from pydantic import field_validator
from pydantic_settings import BaseSettings

from troth_contracts.errors import Unavailable
from troth_runtime.cancelling import cancel_all
from troth_runtime.http.app import create_app
from troth_runtime.http.connections import ImpatientProtocol
from troth_runtime.service import find_service
from troth_runtime.settings import Settings, naming_variables
from troth_runtime.telemetry.logs import log_as_json
from troth_runtime.telemetry.requests import ObservedRequests
from troth_runtime.telemetry.traces import exporting

_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class LogSettings(BaseSettings):
    model_config = Settings.model_config

    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] | None = None
    """The default is INFO, which logs each request. Under `troth up` it is WARNING."""
    log_error_text: bool = False
    """Log exceptions' messages too. They can quote users' rows."""

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: str | None) -> str | None:
        return level and level.upper()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again as it ends, before the services have drained."""
        yield


def host(
    name: str,
    app: FastAPI,
    listener: socket.socket,
    drain_seconds: float,
    *,
    log_level: str,
    metrics_port: int | None = None,
    beside: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """On SIGTERM or SIGINT: finish the requests in flight, then the jobs. A second Ctrl-C
    cuts that short.

    `beside` runs while requests are served. Its failure stops the process.
    """
    with naming_variables():
        logs = LogSettings()
    log_as_json(name, logs.log_level or log_level, error_text=logs.log_error_text)
    if metrics_port:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        with _binding(metrics_port):
            start_http_server(metrics_port, listener.getsockname()[0])
    with suppress(ValueError, OSError):  # A shell's usual 1,024 files are few for idle connections.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    config = uvicorn.Config(
        ObservedRequests(app),
        interface="asgi3",
        http=ImpatientProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        # Longer than a proxy keeps an idle connection, so that it never reuses one being closed.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=round(drain_seconds),
    )
    # What is loaded by now lives as long as the process. Scanning it again would stall requests.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with exporting("troth" if name == "up" else f"troth-{name}"), suppress(asyncio.CancelledError):
        uvloop.run(_serve(_Server(config), app, listener, beside))


async def _serve(
    server: _Server,
    app: FastAPI,
    listener: socket.socket,
    beside: Callable[[], Awaitable[None]] | None,
) -> None:
    main = asyncio.current_task()
    assert main is not None

    def stop(number: int) -> None:
        if not server.started or (server.should_exit and number == signal.SIGINT):
            main.cancel()
        server.should_exit = True

    def stop_on_failure(task: asyncio.Future[None]) -> None:
        server.should_exit |= not task.cancelled() and task.exception() is not None

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    async with app.router.lifespan_context(app):
        companion = asyncio.ensure_future(beside() if beside else asyncio.sleep(0))
        companion.add_done_callback(stop_on_failure)
        await server.serve([listener])
        await cancel_all([companion])
    if not companion.cancelled():
        companion.result()


@contextmanager
def _binding(port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            "port_in_use",
            f"Cannot listen on port {port} ({error.strerror}). Choose another address or port.",
        ) from error


def open_listener(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with _binding(port):
        return socket.create_server((address, port), family=family, dualstack_ipv6=address == "::")


def serve(name: str, address: str, port: int, metrics_port: int | None) -> None:
    service = find_service(name)
    with naming_variables():
        settings = Settings()
    app = create_app([(service, settings)])
    listener = open_listener(address, port)
    host(name, app, listener, settings.drain_seconds, log_level="INFO", metrics_port=metrics_port)
