"""Prometheus metrics. A label takes values from a fixed set: never an id, a name or a subject."""

from prometheus_client import Counter, Gauge, Histogram

_QUICK = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SLOW = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 6 * 3600)

REQUEST_SECONDS = Histogram(
    "troth_http_request_seconds",
    "Time from a request to the start of its answer, by its route's pattern",
    ["method", "route", "status"],
    buckets=_QUICK,
)
READY = Gauge("troth_ready", "1 if the last call of /readyz passed, and 0 before the first")

APPEND_SECONDS = Histogram(
    "troth_append_seconds",
    "Time from asking to append to the answer, retries included",
    ["service"],
    buckets=_QUICK,
)
LEDGER_HEAD = Gauge(
    "troth_ledger_head", "The ledger's last position, as this replica knows it", ["service"]
)
RELAY_POSITION = Gauge(
    "troth_relay_position",
    "The last position on the stream. Its lag is the head minus this",
    ["service"],
)
LEDGER_DAMAGED = Gauge(
    "troth_ledger_damaged", "1 if the scan has found a damaged row or index", ["service"]
)
TIMESTAMP_WAITING_SECONDS = Gauge(
    "troth_timestamp_waiting_seconds",
    "Age of the oldest entry that no outside timestamp covers, or 0",
    ["service"],
)
PROJECTION_POSITION = Gauge(
    "troth_projection_position", "The last position that a projection has applied", ["service"]
)

EVENTS_APPENDED = Counter("troth_events", "Events that this process appended", ["kind"])
DATA_LOSS = Counter("troth_data_loss", "Times that stored bytes were missing or altered")
BLOB_WRITE_FAILURES = Counter(
    "troth_blob_write_failures",
    "Writes that the blob store refused, the registry's probes included",
)

JOB_SECONDS = Histogram(
    "troth_job_seconds", "Time spent on one attempt at a job", ["kind"], buckets=_SLOW
)
OLDEST_JOB_SECONDS = Gauge(
    "troth_oldest_job_seconds", "Age of the oldest job that has not ended, or 0", ["kind"]
)
VERDICTS = Counter("troth_verdicts", "Verdicts issued", ["overall", "confirmatory"])
WEBHOOK_ATTEMPTS = Counter(
    "troth_webhook_attempts",
    "Posts to a webhook: delivered, refused, timeout or unreachable",
    ["webhook", "outcome"],
)
WEBHOOK_WAITING_SECONDS = Gauge(
    "troth_webhook_waiting_seconds", "Age of an endpoint's oldest unsent verdict, or 0", ["webhook"]
)

# Prometheus sees an increase only in a series that was there before.
for _overall in ("pass", "fail", "incomplete"):
    VERDICTS.labels(_overall, "true")
    VERDICTS.labels(_overall, "false")
