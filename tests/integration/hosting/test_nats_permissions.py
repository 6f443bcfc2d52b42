"""What each NATS user can do, asked of a real server. A denial arrives as an error callback."""

import asyncio
from contextlib import AsyncExitStack, suppress

import nats
import pytest

from tests.stack import fresh_servers_in
from troth_contracts.topology import CONSUMERS, EVENTS, SERVICES, STREAM, inbox_prefix

VERDICT = "troth.events.verdict.issued.confirmatory.pass.prt_1"
OTHERS = [name for name in (*SERVICES, "subscriber") if name != "audit"]
JOB = CONSUMERS[1]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with fresh_servers_in(tmp_path_factory.mktemp("nats")) as servers:
        yield servers


@pytest.fixture
async def connect(bare):
    async def connect(user):
        async def note(error):
            denials.append(str(error).lower())

        denials = []
        options = {} if user == "subscriber" else {"inbox_prefix": inbox_prefix(user)}
        client = await nats.connect(bare.nats_url(user), error_cb=note, **options)
        client.denials = denials
        stack.push_async_callback(client.close)
        return client

    async with AsyncExitStack() as stack:
        yield connect


@pytest.fixture
async def audit(connect):
    """Audit's JetStream, with one verdict on the stream and one job consumer."""
    js = (await connect("audit")).jetstream()
    await js.add_stream(name=STREAM, subjects=[EVENTS])
    await js.add_consumer(STREAM, durable_name=JOB.name, filter_subject=JOB.subject)
    await js.publish(VERDICT, b"first")
    yield js
    await js.delete_stream(STREAM)


async def settled(client):
    # A flush can overtake commands that are still buffered, so it takes two.
    await client.flush()
    await client.flush()


async def denied(client, *, publish=None, subscribe=None):
    client.denials.clear()
    await (client.publish(publish, b"{}") if publish else client.subscribe(subscribe))
    await settled(client)
    return any("permissions violation" in denial for denial in client.denials)


@pytest.mark.parametrize("user", OTHERS)
async def test_only_audit_publishes_events_or_manages_the_stream(connect, audit, user):
    client = await connect(user)
    assert await denied(client, publish=VERDICT)
    for verb in ("CREATE", "UPDATE", "DELETE", "PURGE", "MSG.DELETE", "RESTORE"):
        assert await denied(client, publish=f"$JS.API.STREAM.{verb}.{STREAM}")
    assert (await audit.stream_info(STREAM)).state.last_seq == 1


@pytest.mark.parametrize("user", [*SERVICES, "subscriber"])
async def test_a_user_appends_under_its_own_name_and_reads_its_own_replies(connect, user):
    client = await connect(user)
    for service in SERVICES:
        assert await denied(client, publish=f"troth.append.{service}") == (service != user)
        assert await denied(client, subscribe=f"{inbox_prefix(service)}.>") == (service != user)
    assert await denied(client, subscribe="troth.append.*") == (user != "audit")
    assert await denied(client, subscribe=">")


@pytest.mark.parametrize("user", OTHERS)
async def test_a_job_consumer_is_used_by_its_service_alone(connect, audit, user):
    client = await connect(user)
    for subject in (f"API.CONSUMER.MSG.NEXT.{STREAM}.{JOB.name}", f"ACK.{STREAM}.{JOB.name}.1.1.1"):
        assert await denied(client, publish=f"$JS.{subject}") == (user != JOB.service)
    for verb in ("CREATE", "DURABLE.CREATE", "DELETE", "PAUSE", "RESET"):
        assert await denied(client, publish=f"$JS.API.CONSUMER.{verb}.{STREAM}.{JOB.name}")


async def test_a_subscriber_needs_no_settings_whichever_way_it_subscribes(connect, audit):
    client = await connect("subscriber")
    js, wanted = client.jetstream(), "troth.events.verdict.issued.>"
    pulled = [await js.pull_subscribe(wanted, "mine"), await js.pull_subscribe(wanted)]
    pushed = [
        await js.subscribe(wanted, durable="pushed"),
        await js.subscribe(wanted, queue="shared"),
        await js.subscribe(wanted),
    ]
    ordered = await js.subscribe(wanted, ordered_consumer=True)
    live = await client.subscribe(wanted)
    await settled(client)
    await audit.publish(VERDICT, b"second")

    messages = [await each.fetch(2) for each in pulled]
    messages += [[await each.next_msg(5), await each.next_msg(5)] for each in pushed]
    for pair in messages:
        assert [(m.subject, m.data) for m in pair] == [(VERDICT, b"first"), (VERDICT, b"second")]
        for message in pair:
            await message.ack_sync()
    assert (await ordered.next_msg(5)).metadata.sequence.stream == 1
    assert (await live.next_msg(5)).data == b"second"
    assert (await js.consumer_info(STREAM, "mine")).ack_floor.stream_seq == 2
    assert await js.delete_consumer(STREAM, "mine")
    assert client.denials == []
    for each in [*pushed, ordered]:
        await each.unsubscribe()


async def test_a_subscriber_reads_a_long_history_under_flow_control(connect, audit):
    for _ in range(300):
        await audit.publish(VERDICT, bytes(30_000))
    js = (await connect("subscriber")).jetstream()
    ordered = await js.subscribe(EVENTS, ordered_consumer=True)
    positions = [(await ordered.next_msg(10)).metadata.sequence.stream for _ in range(301)]
    assert positions == list(range(1, 302))
    await ordered.unsubscribe()


async def test_a_reply_to_a_subscriber_never_lands_on_the_stream(connect, audit):
    client = await connect("subscriber")
    await client.publish(f"$JS.API.STREAM.INFO.{STREAM}", reply=VERDICT)
    await client.jetstream().stream_info(STREAM)
    await asyncio.sleep(0.1)
    assert (await audit.stream_info(STREAM)).state.last_seq == 1


async def test_nobody_connects_without_a_password(bare):
    async def quiet(_):
        pass

    async def connect(url):
        """The server closes at once, and its reset can overtake its reason. Then ask again."""
        for _ in range(10):
            client = nats.NATS()
            try:
                with suppress(ConnectionError):
                    await client.connect(url, allow_reconnect=False, error_cb=quiet)
                    return
            finally:
                await client.close()

    address = bare.nats_url("audit").rpartition("@")[2]
    for url in (f"nats://{address}", f"nats://audit:wrong@{address}"):
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            await connect(url)
