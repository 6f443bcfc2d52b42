"""Timestamps from `openssl ts`: getting them, receipts and exports with them, and forgeries."""

import asyncio
import json
import random
import re
import threading
from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import REGISTRY

import troth
from tests.integration.audit.ledger import draft, soon
from tests.timestamp_authority import Authority, needs_openssl
from tests.unit.judging.building import declared
from troth_contracts.audit import Receipt
from troth_contracts.errors import InvalidArgument
from troth_contracts.ledger import parse_entry
from troth_ledger import rfc3161
from troth_ledger.canonical import fingerprint
from troth_ledger.checkpoints import unverified_checkpoint
from troth_ledger.notes import Unproved
from troth_ledger.verify_times import entry_times

pytestmark = needs_openssl

PROTOCOL = "prt_" + "1" * 32


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with Authority(tmp_path_factory.mktemp("authority")).serving() as authority:
        yield authority


@pytest.fixture
def authority(serving):
    serving.answer = serving.reply
    return serving


@pytest.fixture
async def replica(bench, authority):
    await bench.sql("DELETE FROM audit.timestamps")
    return await bench.replica(timestamp_url=authority.url, timestamp_seconds=0.05)


def declaration():
    terms = declared().document()
    data = {"protocol_id": PROTOCOL, "name": "t", "terms": terms}
    return draft("protocol.declared", PROTOCOL, data | {"protocol_fingerprint": fingerprint(terms)})


async def stamped(replica, client, *drafts):
    """Append, and wait for the timestamp."""
    appended = await client.append(list(drafts), {})
    await replica.audit.timestamper.hurry(appended[-1].position)


async def checked(replica, receipt, folder, root):
    (folder / "receipt").write_text(json.dumps(receipt))
    key = (await replica.get("key")).text.strip()
    return troth.verify(folder / "receipt", key=key, timestamp_root=root)


def sizes(timestamps):
    return [unverified_checkpoint(each["checkpoint"]).size for each in timestamps]


async def stored(replica):
    return [json.loads(line) for line in (await replica.get("timestamps")).text.splitlines()]


async def test_a_protocols_receipt_has_its_earliest_timestamp_and_no_forgery_passes(
    replica, client, authority, tmp_path
):
    for each in (draft(), declaration(), draft()):
        await stamped(replica, client, each)
    receipt = (await replica.get(f"receipts/{PROTOCOL}")).json()
    (own,), (before, _, _) = receipt["timestamps"], await stored(replica)
    assert (receipt["schema_version"], sizes([own])) == (2, [2])
    assert authority.accepts(b64decode(own["response"]), own["checkpoint"].encode())

    result = await checked(replica, receipt, tmp_path, authority.root)
    (found,) = result.existed_by
    assert result.ok
    assert result.steps[-1].detail == f"The terms existed by {found.time}."
    assert abs(datetime.fromisoformat(found.time) - datetime.now(UTC)) < timedelta(minutes=2)
    unchecked = await checked(replica, receipt, tmp_path, None)
    assert unchecked.ok
    assert any("--timestamp-root" in claim for claim in unchecked.not_proved)

    last_year = re.sub(
        rb"\x18\x0f(\d{4})", lambda y: b"\x18\x0f%d" % (int(y[1]) - 1), b64decode(own["response"])
    )
    proof = (await replica.get("proofs/consistency", **{"from": 1})).json()["hashes"]
    forgeries = {
        "was altered": [own | {"response": b64encode(last_year).decode()}],
        "of something else": [own | {"response": before["response"]}],
        "another history": [before | {"hashes": own["hashes"][::-1] * 2}],
        "covers the terms": [before | {"hashes": proof}],
        "No timestamp": None,
    }
    for why, timestamps in forgeries.items():
        forged = receipt | {"timestamps": timestamps}
        result = await checked(replica, forged, tmp_path, authority.root)
        assert (result.ok, result.existed_by) == (False, [])
        assert why in result.steps[-1].detail

    stranger = Authority(tmp_path / "stranger").root
    assert not await checked(replica, receipt, tmp_path, stranger)
    assert await checked(replica, receipt, tmp_path, [stranger, authority.root])
    with pytest.raises(InvalidArgument, match="in PEM"):
        await checked(replica, receipt, tmp_path, tmp_path / "receipt")

    # A genuine signature, from an authority whose clock is a day behind the ledger's.
    parsed = Receipt.model_validate(receipt)
    entry = parse_entry(parsed.entries[0].entry.encode())
    entry.time += timedelta(days=1)
    trusted = rfc3161.Authorities(authority.root.read_bytes())
    with pytest.raises(Unproved, match="backdated"):
        entry_times([entry], parsed.timestamps, unverified_checkpoint(parsed.checkpoint), trusted)


def test_no_change_to_a_response_gives_another_time_or_a_crash(authority):
    response = authority.reply(rfc3161.request_for(b"note")[0])
    trusted, draw = rfc3161.Authorities(authority.root.read_bytes()), random.Random(0)
    time = trusted.time_of(response, b"note")
    for index in range(len(response)):
        changed = bytearray(response)
        changed[index] ^= 1 << draw.randrange(8)
        with suppress(Unproved):
            assert trusted.time_of(bytes(changed), b"note") == time


async def test_an_outage_delays_no_write_and_shows_until_it_ends(
    replica, client, authority, caplog
):
    def waiting():
        return REGISTRY.get_sample_value("troth_timestamp_waiting_seconds", {"service": "audit"})

    asked, released = threading.Event(), threading.Event()
    authority.answer = lambda _: (asked.set(), released.wait(30), None)[-1]
    await client.append([declaration()], {})
    await asyncio.to_thread(asked.wait, 30)
    assert (await client.append([draft()], {}))[0].position == 2
    assert waiting() > 0
    released.set()
    assert "timestamps" not in (await replica.get(f"receipts/{PROTOCOL}")).json()
    assert "status 503" in caplog.text

    authority.answer = authority.reply
    assert sizes(await soon(lambda: stored(replica))) == [2]
    await soon(lambda: asyncio.sleep(0, waiting() == 0))


async def test_an_answer_that_is_not_this_checkpoints_timestamp_is_not_kept(
    replica, client, authority, caplog
):
    await client.append([draft()], {})
    (first,) = await soon(lambda: stored(replica))
    answers = {"something else": b64decode(first["response"]), "not an RFC": b"<html>"}
    for why, answer in answers.items():
        authority.answer = lambda _, answer=answer: answer
        await client.append([draft()], {})
        await soon(lambda why=why: asyncio.sleep(0, why in caplog.text))
    assert await stored(replica) == [first]


async def test_timestamps_of_lost_entries_are_passed_over_and_the_rest_restored(
    bench, replica, client
):
    for each in (draft(), draft()):
        await stamped(replica, client, each)
    backup = (await replica.get("timestamps")).content
    await replica.stop()
    await bench.roll_back_to(1)
    await bench.lose_stream()
    bench.lose_kept_checkpoint()
    replica = await bench.replica()
    await client.append([declaration()], {})
    assert sizes(await stored(replica)) == [1]
    assert "timestamps" not in (await replica.get(f"receipts/{PROTOCOL}")).json()

    await bench.sql("DELETE FROM audit.timestamps")
    cut = await replica.request("POST", "restore/timestamps", content=backup[:-30])
    assert (cut.json()["reason"], await stored(replica)) == ("backup_unproved", [])
    for imported in (1, 0):
        answer = await replica.request("POST", "restore/timestamps", content=backup)
        assert answer.json() == {"imported": imported}
