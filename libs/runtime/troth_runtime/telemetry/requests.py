"""A metric, a span and a log line for each HTTP request, named by its route and not its URL."""

import logging
import time
from http import HTTPMethod

from opentelemetry.trace import SpanKind, StatusCode
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from troth_runtime.telemetry.metrics import READY, REQUEST_SECONDS
from troth_runtime.telemetry.traces import span

log = logging.getLogger(__name__)


class ObservedRequests:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status, seconds = time.perf_counter(), 500, None

        async def noting(message: Message) -> None:
            nonlocal status, seconds
            if message["type"] == "http.response.start":
                status, seconds = message["status"], time.perf_counter() - start
            await send(message)

        if scope["path"] in ("/healthz", "/readyz"):
            await self._app(scope, receive, noting)
            if scope["path"] == "/readyz":
                READY.set(status == 200)
            return
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        parent = dict(scope["headers"]).get(b"traceparent", b"").decode("latin-1")
        with span(method, parent, SpanKind.SERVER) as current:
            try:
                await self._app(scope, receive, noting)
            finally:
                route = getattr(scope.get("route"), "path", "unmatched")
                seconds = seconds or time.perf_counter() - start
                REQUEST_SECONDS.labels(method, route, status).observe(seconds)
                fields = {
                    "http.request.method": method,
                    "http.route": route,
                    "http.response.status_code": status,
                }
                current.update_name(f"{method} {route}")
                current.set_attributes(fields)
                if status >= 500:
                    current.set_status(StatusCode.ERROR)
                log.info("request", extra={"fields": fields | {"seconds": round(seconds, 4)}})
