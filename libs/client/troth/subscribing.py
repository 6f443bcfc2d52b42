"""Follow the ledger's events over NATS, in order, from a position that the subscriber keeps.

The server keeps nothing that matters: a consumer is thrown away at the first doubt, and another
starts from the last event handled. So a rebuilt stream is no different from a dropped connection.
"""

import asyncio
import atexit
import logging
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing, suppress
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Literal

import msgspec
import nats
import nats.errors
from anyio.from_thread import start_blocking_portal
from nats.aio.client import Client
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from troth.client.connection import find_nats_url, find_project
from troth.saving import save
from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import DataLoss, FailedPrecondition, InvalidArgument, Unavailable
from troth_contracts.ledger import Entry, parse_entry
from troth_contracts.projects import checked_project
from troth_contracts.topology import STREAM

log = logging.getLogger(__name__)

_CLOCK_SKEW = timedelta(minutes=5)

VERDICTS = "troth.events.verdict.issued.>"

_BATCH = 256
_QUIET_SECONDS = 2.0
_SUBJECT = re.compile(r"troth\.events(\.([\w-]+|\*))*\.([\w-]+|\*|>)", re.ASCII)


class _Bookmark(msgspec.Struct, frozen=True):
    subject: str
    position: int
    hash: str | None = None
    time: datetime | None = None
    project: str | None = None
    schema_version: Literal[1] = 1


class _AnyEntry(msgspec.Struct):
    schemaversion: int
    prevhash: str


def subscribe(
    subject: str = VERDICTS,
    *,
    project: str | None = None,
    after: int = 0,
    bookmark: str | PathLike[str] | None = None,
    url: str | None = None,
) -> "Subscription":
    """Every event on `subject` after the position `after`, for `for` or `async for`.

    With a `bookmark` file, each event is noted there when the loop asks for the next one, and a
    later subscription starts behind it. An event whose handling was cut short comes again. `url` is
    by default TROTH_NATS_URL, or else that of the stack that `troth up` started. `project`, or else
    TROTH_PROJECT, keeps one project's events. With neither, all come.

    An event comes as the ledger holds it, so its `type` or fields may be newer than this client.

    >>> for event in troth.subscribe(bookmark="deployer.bookmark"):
    ...     print(event.position, event.data["overall"])
    """
    if not _SUBJECT.fullmatch(subject):
        raise InvalidArgument("invalid_subject", f"Give a subject such as {VERDICTS}")
    path = None if bookmark is None else Path(bookmark)
    if (project := find_project(project)) is not None:
        checked_project(project)
    return Subscription(find_nats_url(url), _starting_point(subject, project, after, path), path)


class Subscription:
    def __init__(self, url: str, start: _Bookmark, path: Path | None) -> None:
        self._url, self._last, self._path = url, start, path

    @property
    def position(self) -> int:
        """Of the last event that was handled."""
        return self._last.position

    def __iter__(self) -> Iterator[Entry]:
        # The loop has its own thread, so it answers the server's pings during slow handling.
        with ExitStack() as running:
            portal = running.enter_context(start_blocking_portal())
            # An iterator that is still held at exit is finalised after that thread has stopped.
            atexit.register(running.close)
            running.callback(atexit.unregister, running.close)
            events = self.__aiter__()
            waiting = portal.start_task_soon(events.__anext__)
            running.callback(lambda: waiting.cancel() or portal.call(events.aclose))
            while True:
                yield waiting.result()
                waiting = portal.start_task_soon(events.__anext__)

    async def __aiter__(self) -> AsyncGenerator[Entry, None]:
        connection = await _connect(self._url)
        try:
            while True:
                try:
                    async with aclosing(self._unbroken_run(connection)) as events:
                        async for event in events:
                            if self._last.project in (
                                None,
                                event.data.get("project", DEFAULT_PROJECT),
                            ):
                                yield event
                            self._handled(event)
                except (nats.errors.Error, TimeoutError) as error:
                    if connection.is_closed:
                        raise _unreachable(error) from error
                    log.warning("waiting for the event stream: %r", error)
                    await asyncio.sleep(0.5)
        finally:
            await connection.close()

    async def _unbroken_run(self, connection: Client) -> AsyncGenerator[Entry, None]:
        """Ends as soon as the consumer has sent anything that did not arrive."""
        # It starts at the last event handled, not behind it, to see that this is the same ledger.
        config = ConsumerConfig(
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=max(self.position, 1),
            ack_policy=AckPolicy.NONE,
            inactive_threshold=60,
            mem_storage=True,
            num_replicas=1,
        )
        jetstream = connection.jetstream(timeout=_QUIET_SECONDS)
        consumer = await jetstream.pull_subscribe(self._last.subject, stream=STREAM, config=config)
        received, waiting, recognised = 0, 0, self._last.hash is None
        try:
            while True:
                try:
                    # A batch that cannot be filled would wait out the timeout.
                    messages = await consumer.fetch(max(1, min(waiting, _BATCH)), _QUIET_SECONDS)
                except TimeoutError:
                    if (info := await consumer.consumer_info()).delivered is None or (
                        info.delivered.consumer_seq != received
                    ):
                        return
                    continue
                for message in messages:
                    received, waiting = received + 1, message.metadata.num_pending
                    if message.metadata.sequence.consumer != received:
                        return
                    try:
                        event = parse_entry(message.data)
                    except DataLoss:  # The audit service rebuilds a stream that holds a stray.
                        _refuse_newer_format(message.data)
                        log.warning("a message on the stream is not a ledger entry")
                        continue
                    recognised = recognised or self._recognises(event)
                    if event.position > self.position:
                        yield event
        finally:
            with suppress(nats.errors.Error):
                await consumer.unsubscribe()

    def _recognises(self, event: Entry) -> bool:
        """False for an earlier event, as a stream sends while it is being rebuilt."""
        last = self._last
        if event.hash == last.hash:
            return True
        # An entry that a wrong clock dated in the future says nothing by its time.
        is_earlier = last.time and not last.time <= event.time <= datetime.now(UTC) + _CLOCK_SKEW
        if event.position < last.position and is_earlier:
            return False
        raise DataLoss(
            "another_ledger",
            f"The stream does not hold the event that was last handled, at {last.position}, so "
            "this is another ledger, or one restored from an older backup. Check the URL. To "
            "follow it all the same, remove the bookmark and subscribe again.",
        )

    def _handled(self, event: Entry) -> None:
        self._last = msgspec.structs.replace(
            self._last, position=event.position, hash=event.hash, time=event.time
        )
        if self._path:
            save(self._path, msgspec.json.encode(self._last))


def _refuse_newer_format(raw: bytes) -> None:
    """Passing over an entry in a format that is still to come would lose an event."""
    try:
        envelope = msgspec.json.decode(raw, type=_AnyEntry)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return
    if envelope.schemaversion > 1:
        raise FailedPrecondition(
            "newer_event",
            f"The next event has version {envelope.schemaversion} of the ledger's format. Upgrade "
            "Troth and subscribe again: none has been skipped.",
        ) from None


def _starting_point(subject: str, project: str | None, after: int, path: Path | None) -> _Bookmark:
    if path is None or not path.exists():
        return _Bookmark(subject, after, project=project)
    try:
        kept = msgspec.json.decode(path.read_bytes(), type=_Bookmark)
    except msgspec.DecodeError as error:
        raise InvalidArgument(
            "bookmark_unreadable", f"{path} is not a bookmark ({error}). Name another file."
        ) from None
    if kept.subject != subject:
        raise InvalidArgument(
            "bookmark_of_another_subject",
            f"{path} follows {kept.subject}. Give this subscription a file of its own.",
        )
    if kept.project not in (None, project):
        raise InvalidArgument(
            "bookmark_of_another_project",
            f"{path} has passed over all events but those of {kept.project}. Give this "
            "subscription a file of its own.",
        )
    return msgspec.structs.replace(kept, project=project)


async def _connect(url: str) -> Client:
    """A wrong address or password is an error at once. A later outage is waited out."""
    causes: list[Exception] = []

    async def note(error: Exception) -> None:
        # A server that refuses a password may reset the connection before its reason is read.
        if not (causes and isinstance(error, ConnectionResetError)):
            causes[:] = [error]
        log.info("NATS: %r", error)

    try:
        connection = await nats.connect(
            url.split(","),
            error_cb=note,
            max_reconnect_attempts=2,
            reconnect_time_wait=0.25,
            ping_interval=5,  # By default, a connection that falls silent is kept for minutes.
        )
    except (nats.errors.Error, OSError) as error:
        raise _unreachable(causes[0] if causes else error) from None
    connection.options["max_reconnect_attempts"] = -1
    return connection


def _unreachable(cause: Exception) -> Unavailable:
    return Unavailable(
        "stream_unreachable", f"NATS is out of reach ({cause}). Check its URL and credentials."
    )
