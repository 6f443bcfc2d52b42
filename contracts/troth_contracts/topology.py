"""Who may say what on the bus. NATS permissions and the audit service both enforce this."""

from dataclasses import dataclass

STREAM = "TROTH"
EVENTS = "troth.events.>"

READ_SUBJECT = "troth.ledger.read"
"""Request and reply: the entries after a position, from the audit service."""

ACCESS_SUBJECT = "troth.holdout.access"
"""Request and reply: a holdout access receipt, from the protocol registry."""

ACCESS_CALLERS = ("evaluation", "backtest")

STATUS_SUBJECT = "troth.registry.status"
"""Request and reply: how holdouts and studies stand, from the protocol registry to the console."""

NOUNS: dict[str, tuple[str, ...]] = {
    "audit": ("ledger",),
    "protocol-registry": (
        "project",
        "file",
        "label",
        "comparator",
        "protocol",
        "snapshot",
        "dataset",
        "holdout",
        "model",
        "scores",
        "human_check",
        "bundle",
        "slot",
        "erasure",
        "storage",
        "study",
    ),
    "evaluation": ("evaluation", "trial", "look"),
    "backtest": ("backtest", "scoring", "injection_test"),
    "verdict": ("verdict", "baseline", "gate", "bypass", "quarantine", "run", "webhook"),
}
"""Each service alone emits events about its nouns: `troth.events.<noun>.<verb>...`."""

SERVICES = tuple(NOUNS)

ROUTE_PREFIXES: dict[str, tuple[str, ...]] = {
    "audit": ("audit",),
    "protocol-registry": (
        "projects",
        "files",
        "labels",
        "comparators",
        "protocols",
        "snapshots",
        "datasets",
        "holdouts",
        "models",
        "scores",
        "human-checks",
        "bundles",
        "slots",
        "erasures",
        "studies",
    ),
    "evaluation": ("evaluations", "trials"),
    "backtest": ("backtests", "injection-tests"),
    "verdict": ("verdicts", "baselines", "rollouts"),
}
"""The paths under /v1 that each service answers. The audit service also answers `/`."""


def append_subject(service: str) -> str:
    return f"troth.append.{service}"


def inbox_prefix(service: str) -> str:
    """A shared `_INBOX.>` would show every user the others' replies."""
    return f"_INBOX_{service}"


def schema_name(service: str) -> str:
    return service.replace("-", "_")


@dataclass(frozen=True)
class Consumer:
    """A durable pull consumer that the audit service keeps on the stream.

    It delivers from the first event with explicit acks and no `max_deliver`, since attempts are
    counted on the ledger. NATS 2.9 takes one filter subject for each.
    """

    name: str
    service: str
    subject: str


ACK_WAIT_SECONDS = 6.0
"""A job whose worker has sent no heartbeat for this long goes to another."""

CONSUMERS = (
    Consumer("troth-datasets", "protocol-registry", "troth.events.dataset.requested.>"),
    Consumer("troth-evaluations", "evaluation", "troth.events.evaluation.requested.>"),
    Consumer("troth-trials", "evaluation", "troth.events.trial.requested.>"),
    Consumer("troth-looks", "evaluation", "troth.events.study.look_opened.>"),
    Consumer("troth-backtests", "backtest", "troth.events.backtest.requested.>"),
    Consumer("troth-injection-tests", "backtest", "troth.events.injection_test.requested.>"),
    Consumer("troth-verdicts", "verdict", "troth.events.evaluation.measured.>"),
)
