"""The durable consumers that come back with the stream: the services', and named subscribers'."""

from collections.abc import Mapping
from contextlib import suppress

from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from nats.js.errors import NotFoundError
from nats.js.manager import JetStreamManager

from troth_contracts.topology import ACK_WAIT_SECONDS, CONSUMERS, STREAM

_MAY_BE_EMPTY = (
    "deliver_subject",
    "backoff",
    "inactive_threshold",
    "headers_only",
    "filter_subjects",
    "pause_until",
)


async def ensure_consumers(manager: JetStreamManager, subscribers: Mapping[str, str]) -> None:
    for consumer in CONSUMERS:
        wanted = _config(consumer.name, consumer.subject).evolve(
            ack_wait=ACK_WAIT_SECONDS, max_deliver=-1, max_ack_pending=1000, max_waiting=512
        )
        live = await _live(manager, consumer.name)
        if live and _differs(live, wanted):
            # Starting over is safe, since a worker checks a job's state before it does anything.
            with suppress(NotFoundError):
                await manager.delete_consumer(STREAM, consumer.name)
            live = None
        if not live:
            await manager.add_consumer(STREAM, wanted)
    for name, subject in subscribers.items():
        if not await _live(manager, name):
            await manager.add_consumer(STREAM, _config(name, subject))


def _config(name: str, subject: str) -> ConsumerConfig:
    return ConsumerConfig(
        durable_name=name,
        filter_subject=subject,
        deliver_policy=DeliverPolicy.ALL,
        ack_policy=AckPolicy.EXPLICIT,
    )


async def _live(manager: JetStreamManager, name: str) -> ConsumerConfig | None:
    with suppress(NotFoundError):
        config: ConsumerConfig = (await manager.consumer_info(STREAM, name)).config
        return config
    return None


def _differs(live: ConsumerConfig, wanted: ConsumerConfig) -> bool:
    stated = {name: value for name, value in vars(wanted).items() if value}
    changed = any(getattr(live, name) != value for name, value in stated.items())
    return changed or any(getattr(live, name) for name in _MAY_BE_EMPTY)
