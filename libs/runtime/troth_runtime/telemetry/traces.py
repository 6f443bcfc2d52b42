"""OpenTelemetry traces. An event carries its `traceparent`, so one trace spans the services.

The provider is private, and not the global one. That keeps libraries' own instrumentation off,
which would export query strings and exception messages, and those can hold entity keys.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from troth_contracts.errors import TrothError

_W3C = TraceContextTextMapPropagator()
_tracer: trace.Tracer | None = None


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """Send spans over OTLP/HTTP, if the standard OTEL_* variables name an endpoint."""
    global _tracer
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not any(map(os.environ.get, endpoints)):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or service
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("troth")
    try:
        yield
    finally:
        _tracer = None
        provider.shutdown()


@contextmanager
def span(
    name: str,
    parent: str | None = None,
    kind: trace.SpanKind = trace.SpanKind.CONSUMER,
    **attributes: str | int,
) -> Iterator[trace.Span]:
    """A child of the traceparent `parent`, or else of the current span. Attributes are ids."""
    if _tracer is None:
        yield trace.INVALID_SPAN
        return
    with _tracer.start_as_current_span(
        name,
        _W3C.extract({"traceparent": parent}) if parent else None,
        kind,
        {f"troth.{key}": value for key, value in attributes.items()},
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            cause = error.reason if isinstance(error, TrothError) else type(error).__name__
            current.set_status(trace.StatusCode.ERROR, cause)
            raise


def trace_headers() -> dict[str, str] | None:
    """For a NATS request."""
    return {"traceparent": parent} if (parent := current_traceparent()) else None


def current_traceparent() -> str | None:
    """What to put on an event or a request. None when nothing is being traced."""
    if _tracer is None:
        return None
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent")
