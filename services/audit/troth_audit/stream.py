"""The JetStream stream that delivers the ledger. A message's sequence is its entry's position."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, StorageType, StreamConfig
from nats.js.errors import NotFoundError

from troth_contracts.errors import Unavailable
from troth_contracts.topology import ACK_WAIT_SECONDS, CONSUMERS, EVENTS, STREAM

_CONTENT_TYPE = "application/cloudevents+json"
_WAIT_SECONDS = 2.0


class _Addressed(msgspec.Struct, gc=False):
    sequence: str
    topic: str
    traceparent: str | None = None


class _PublishAck(msgspec.Struct):
    error: dict[str, object] | None = None


_address = msgspec.json.Decoder(_Addressed).decode


@contextmanager
def _reaching_nats() -> Iterator[None]:
    try:
        yield
    except (nats.errors.Error, TimeoutError) as error:
        raise Unavailable(
            "stream_unreachable", f"JetStream does not answer ({error}). Try again shortly."
        ) from error


class Stream:
    def __init__(self, nats: Client, replicas: int) -> None:
        self._nats = nats
        self._manager = nats.jsm(timeout=_WAIT_SECONDS)
        self._replicas = replicas

    async def last_position(self) -> int:
        with _reaching_nats(), suppress(NotFoundError):
            return (await self._manager.stream_info(STREAM)).state.last_seq
        return 0

    async def entry_at(self, position: int) -> bytes | None:
        with _reaching_nats(), suppress(NotFoundError):
            return (await self._manager.get_msg(STREAM, position)).data
        return None

    async def ensure(self) -> int:
        """Create the stream and the services' consumers where lost. Returns its last position."""
        with _reaching_nats():
            try:
                info = await self._manager.stream_info(STREAM)
            except NotFoundError:
                info = await self._manager.add_stream(self._config())
            for consumer in CONSUMERS:
                try:
                    await self._manager.consumer_info(STREAM, consumer.name)
                except NotFoundError:
                    config = _consumer_config(consumer.name, consumer.subject)
                    await self._manager.add_consumer(STREAM, config)
        return info.state.last_seq

    async def delete(self) -> None:
        with _reaching_nats(), suppress(NotFoundError):
            await self._manager.delete_stream(STREAM)

    async def publish(self, bodies: Sequence[bytes]) -> bool:
        """Offer a run of entries. False if the stream was not just before the last of them.

        The server takes a message only directly after its predecessor, so any number of replicas
        may offer the same entries, and the last one's acknowledgement covers all before it.
        """
        with _reaching_nats():
            for body in bodies[:-1]:
                topic, headers = _envelope(body)
                await self._nats.publish(topic, body, headers=headers)
            topic, headers = _envelope(bodies[-1])
            reply = await self._nats.request(topic, bodies[-1], _WAIT_SECONDS, headers=headers)
        return msgspec.json.decode(reply.data, type=_PublishAck).error is None

    def _config(self) -> StreamConfig:
        return StreamConfig(
            name=STREAM,
            description="Troth's ledger. The audit service rebuilds this stream if it is lost.",
            subjects=[EVENTS],
            storage=StorageType.FILE,
            num_replicas=self._replicas,
            deny_delete=True,
            deny_purge=True,
        )


def _envelope(body: bytes) -> tuple[str, dict[str, str]]:
    addressed = _address(body)
    predecessor = str(int(addressed.sequence) - 1)
    headers = {"Content-Type": _CONTENT_TYPE, "Nats-Expected-Last-Sequence": predecessor}
    if addressed.traceparent:
        headers["traceparent"] = addressed.traceparent
    return addressed.topic, headers


def _consumer_config(name: str, subject: str) -> ConsumerConfig:
    return ConsumerConfig(
        durable_name=name,
        filter_subject=subject,
        deliver_policy=DeliverPolicy.ALL,
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=ACK_WAIT_SECONDS,
    )
