"""Appends against the eventsourcing library, then a ledger of a million entries.

Troth's figures are end to end: a client process, NATS, the audit service, a synchronous commit and
the relay, timed until the stream holds the last entry. BENCH_ENTRIES sets a smaller ledger.
"""

import asyncio
import itertools
import os
import random
import statistics
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import uvloop

import troth
from tests.bench.figure import Figure
from tests.bench.ledger_peer import peer_rate
from tests.stack import running_fleet
from troth_contracts.ledger import Draft
from troth_contracts.topology import STREAM
from troth_ledger.exports import check_chain
from troth_runtime import bus
from troth_runtime.ledger_client import LedgerClient

SMALL, LARGE = 10_000, int(os.environ.get("BENCH_ENTRIES", 1_000_000))
RUNS = 5
SERVICE = "protocol-registry"
DATA = {
    "name": "churn model",
    "dataset_id": f"dst_{1:032x}",
    "artifact_digest": "sha256:" + "a" * 64,
}
_numbers = itertools.count()


def model_id(number):
    """Scattered over the indexes, as ids made from hashes are."""
    return f"mdl_{number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"


def draft():
    """Ten events a subject, and a rare actor and type for filters to find."""
    number = next(_numbers)
    subject = model_id(number // 10)
    kind = "model.registered" if number % 97 else "scores.sealed"
    return Draft(
        type=f"troth.{kind}.v1",
        topic=f"troth.events.{kind}.{subject}",
        subject=subject,
        aggregate=subject,
        idempotency_key=f"key-{number}",
        actor="pipeline" if number % 89 else "steward",
        data=DATA,
    )


def append_rate(servers, *, appenders, batch, events, apart=False):
    """Appenders share a client, as a service's requests do, unless they are kept `apart`."""

    async def appender(ledger, left):
        for _ in left:
            # Each append has a version checked, as a service's own have.
            drafts = [draft() for _ in range(batch)]
            await ledger.append(drafts, {f"unused-{drafts[0].subject}": 0})

    async def timed():
        async with bus.connect(servers.settings(SERVICE), SERVICE) as nats:
            ledger, left = LedgerClient(nats, SERVICE, patience=60), iter(range(events // batch))
            first, start = await ledger.head(), time.perf_counter()
            own = [LedgerClient(nats, SERVICE) if apart else ledger for _ in range(appenders)]
            await asyncio.gather(*(appender(each, left) for each in own))
            last = await ledger.head()
            while (await nats.jsm().stream_info(STREAM)).state.last_seq < last:
                await asyncio.sleep(0.002)
            return (last - first) / (time.perf_counter() - start)

    return uvloop.run(timed())


def requests_to(fleet, size, first_number):
    """For each kind of request, a call that makes one at some place in the ledger."""
    rng, http = random.Random(0), fleet.http("reader")
    base = fleet.replicas["audit"][0].url + "/v1/audit/"

    def anywhere():
        return rng.randrange(1, size - 5000)

    def any_model():
        return model_id((first_number + anywhere()) // 10)

    times = [http.get(f"{base}events/{anywhere()}").json()["time"] for _ in range(20)]
    page = {"limit": 50}
    requests = {
        "inclusion proof": lambda: ("proofs/inclusion", {"position": anywhere()}),
        "consistency proof": lambda: ("proofs/consistency", {"from": anywhere()}),
        "events by type": lambda: ("events", page | {"type": "scores.sealed", "after": anywhere()}),
        "events by actor": lambda: ("events", page | {"actor": "steward", "after": anywhere()}),
        "events by an absent actor": lambda: ("events", {"actor": "nobody"}),
        "events by subject": lambda: ("events", {"subject": any_model()}),
        "events by time": lambda: ("events", page | {"since": rng.choice(times)}),
        "a lineage": lambda: (f"lineage/{any_model()}", {}),
        "a timeline": lambda: (f"timeline/{any_model()}", {}),
        "state at a position": lambda: ("state", page | {"at": anywhere() + 4000}),
    }

    def ask(request):
        path, params = request()
        http.get(base + path, params=params).raise_for_status()

    return {name: partial(ask, request) for name, request in requests.items()}


def restart(fleet):
    replica = fleet.replicas["audit"][0]
    replica.stop()
    start = time.perf_counter()
    replica.start()
    append_rate(fleet.servers, appenders=1, batch=1, events=1)
    return time.perf_counter() - start


def growth(small, large):
    """The two ledgers are asked in turn, so that whatever else the machine does slows both."""
    asked = requests_to(small, SMALL, 0), requests_to(large, LARGE, SMALL)
    taken = {name: ([], []) for name in asked[0]}
    for _, name, side in itertools.product(range(100), taken, (0, 1)):
        start = time.perf_counter()
        asked[side][name]()
        taken[name][side].append(time.perf_counter() - start)
    restarts = [(restart(small), restart(large)) for _ in range(3)]
    taken["restart to first append"] = tuple(zip(*restarts, strict=True))
    for name, sides in taken.items():
        before, after = map(statistics.median, sides)
        note = f"{1000 * after:.1f} ms at {LARGE:,}"
        yield Figure(name, after / before, "x its time at 10,000", at_most=2, note=note)


def against_the_peer(servers):
    """Each rate is a median. The peer's is at the best of its settings."""

    def ours(**settings):
        return statistics.median(append_rate(servers, **settings) for _ in range(RUNS))

    def theirs(settings):
        def rate(setting):
            url = servers.database_url("admin")
            return peer_rate(url, DATA, threads=setting[0], batch=setting[1], seconds=1)

        threads, batch = best = max(settings, key=rate)
        found = statistics.median(rate(best) for _ in range(RUNS))
        return found, f"peer {found:,.0f}/s ({threads} threads, {batch} a save)"

    alone = ours(appenders=1, batch=1, events=1000)
    yield Figure("one appender", alone, "events/s", note=theirs([(1, 1)])[1])
    apart = ours(appenders=256, batch=1, events=10_000, apart=True)
    yield Figure("256 appenders with a message for each event", apart, "events/s")
    for name, own, others, target in (
        ("256 appenders", {"appenders": 256, "batch": 1}, [(n, 1) for n in (1, 2, 4, 8)], 2),
        ("batches", {"appenders": 16, "batch": 128}, itertools.product((1, 2, 4), (64, 512)), None),
    ):
        rate, (peer, note) = ours(**own, events=20_000), theirs(others)
        note = f"{rate:,.0f} events/s; {note}"
        yield Figure(name, rate / peer, "x eventsourcing", at_least=target, note=note)


def verification(fleet, folder):
    export = folder / "ledger.jsonl"
    with troth.Client(fleet.replicas["audit"][0].url, fleet.token) as client:
        start = time.perf_counter()
        size = client.export_ledger(export).size
        yield Figure("export", size / (time.perf_counter() - start), "entries/s")
        keys = client.ledger_keys()
    start = time.perf_counter()
    assert troth.verify(export, key=keys).ok
    rate, note = size / (time.perf_counter() - start), f"{export.stat().st_size // size} bytes each"
    yield Figure(f"verifying {size:,} entries", rate, "entries/s", at_least=100_000, note=note)
    with export.open("rb") as file:
        tracemalloc.start()
        check_chain(file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    yield Figure("memory allocated at once while verifying", peak / 1024, "KiB", at_most=256)


def run():
    with (
        tempfile.TemporaryDirectory(prefix="troth-") as name,
        running_fleet(Path(name) / "fleet", {"audit": 1}) as fleet,
        running_fleet(Path(name) / "small", {"audit": 1}) as small,
    ):
        append_rate(small.servers, appenders=8, batch=125, events=SMALL)
        yield from against_the_peer(fleet.servers)
        rest = LARGE - fleet.http().get("/v1/audit/events?limit=1").json()["head"] + 128
        if rest > 128:
            filling = append_rate(fleet.servers, appenders=16, batch=128, events=rest)
            yield Figure(f"batches, sustained up to {LARGE:,} entries", filling, "events/s")
        yield from growth(small, fleet)
        yield from verification(fleet, Path(name))
