"""A service's connection to NATS."""

import logging
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

import nats
from nats.aio.client import Client

from troth_contracts.topology import inbox_prefix
from troth_runtime.settings import Settings

log = logging.getLogger(__name__)

_QUIET_SECONDS = 10


async def _log_error(error: Exception) -> None:
    # As text, so that it is logged: it tells of the connection, and never quotes a payload.
    _log_once(str(error) or type(error).__name__, int(time.monotonic() / _QUIET_SECONDS))


@lru_cache(maxsize=16)
def _log_once(text: str, period: int) -> None:
    """While a server is away, every connection meets the same error several times a second."""
    log.warning("NATS: %s", text)


def connection_options(settings: Settings, service: str) -> dict[str, Any]:
    options: dict[str, Any] = {
        "servers": settings.nats_url.get_secret_value().split(","),
        "name": f"troth-{service}",
        "inbox_prefix": inbox_prefix(service),
        "max_reconnect_attempts": -1,
        "reconnect_time_wait": 0.25,
        "ping_interval": 5,
        "error_cb": _log_error,
    }
    return options


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.nats_ca_file is None:
        return None
    return ssl.create_default_context(cafile=settings.nats_ca_file)


@asynccontextmanager
async def connect(settings: Settings, service: str) -> AsyncIterator[Client]:
    client = await nats.connect(**connection_options(settings, service), tls=tls_context(settings))
    try:
        yield client
    finally:
        with suppress(OSError):  # The server has gone first.
            await client.close()
