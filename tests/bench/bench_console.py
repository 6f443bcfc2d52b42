"""The console's pages over 100,000 verdicts, against the same pages over 1,000.

BENCH_VERDICTS=900000 makes the larger ledger a million entries.
Two ledgers run side by side and are asked in turn, so that both meet the same machine. Half of the
verdicts are under one protocol, and the rest are 20 to a protocol.
"""

import asyncio
import itertools
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

import uvloop

from tests.bench.figure import Figure
from tests.e2e.console.reading import text, visitor
from tests.formats.samples import sample_data
from tests.integration.audit.ledger import draft
from tests.stack import eventually, running_fleet
from troth_runtime import bus
from troth_runtime.ledger_client import LedgerClient

SMALL, LARGE = 1_000, int(os.environ.get("BENCH_VERDICTS", "100000"))
MODELS = 1_000
WORDS = "the ledger by words that are absent"
"""It reads up to 5,000 entries, which is over twice what the small ledger holds."""
COMMON = "the oldest protocol by a word that all share"
"""It reads the index's row for each protocol."""
MODEL = "a model and its verdicts"
"""It has a full page of them, and in the small ledger one."""
DIGEST = "sha256:" + "a" * 64


def id_of(prefix, number):
    return f"{prefix}_{sha256(str(number).encode()).hexdigest()[:32]}"


def event(kind, subject, **changes):
    return draft(kind, subject, sample_data(kind, **changes))


def registered(number):
    dataset = id_of("dst", number // 1000)
    if number % 40 == 0:
        for protocol in (number // 40 + 1, *([] if number else [0])):
            id_, name = id_of("prt", protocol), f"protocol {protocol or 'ältestes'}"
            yield event("protocol.declared", id_, protocol_id=id_, name=name)
    if number % 10 == 0:
        yield event("holdout.accessed", id_of("acc", number), holdout_id=dataset, partition="test")
    if number % 1000 == 0:
        yield event("dataset.built", dataset, dataset_id=dataset, name=f"rows {number}")
    if number < MODELS:
        id_ = id_of("mdl", number)
        yield event("model.registered", id_, model_id=id_, name=f"model {number}")


def issued(number):
    data = {
        "report_id": id_of("rpt", number),
        "protocol_id": id_of("prt", number // 40 + 1 if number % 2 else 0),
        "model_id": id_of("mdl", number % MODELS),
        "dataset_id": id_of("dst", number // 1000),
        "access_id": id_of("acc", number),
        "report_fingerprint": DIGEST,
        "protocol_fingerprint": DIGEST,
        "provenance": "production",
        # The incomplete verdicts are the oldest, so that only an index finds them quickly.
        "overall": "incomplete" if number < 60 else "pass" if number % 3 else "fail",
        "confirmatory": number % 5 == 0,
        "not_confirmatory_because": [],
        "criteria": {"total": 2, "passed": 2, "failed": 0, "not_evaluated": 0},
    }
    yield draft("verdict.issued", data["report_id"], data)


async def fill(servers, verdicts):
    async def write(service, drafts_of):
        async with bus.connect(servers.settings(service), service) as nats:
            ledger = LedgerClient(nats, service, patience=120)
            for start in range(0, verdicts, 500):
                await ledger.append([d for n in range(start, start + 500) for d in drafts_of(n)])

    await asyncio.gather(write("protocol-registry", registered), write("verdict", issued))


def pages(verdicts, rng):
    protocol = id_of("prt", rng.randrange(1, verdicts // 40))
    far_back = rng.randrange(verdicts * 3 // 4, verdicts) + MODELS
    return {
        "the newest verdicts": "verdicts",
        "verdicts far back": f"verdicts?before={far_back}",
        "verdicts by a rare result": "verdicts?overall=incomplete",
        "confirmatory passes": "verdicts?overall=pass&standing=confirmatory",
        "verdicts of the busiest protocol": f"verdicts?protocol={id_of('prt', 0)}",
        "protocols": "protocols",
        "a protocol and its timeline": f"protocols/{protocol}",
        "the busiest protocol": f"protocols/{id_of('prt', 0)}",
        "the oldest holdout's looks": f"holdouts/{id_of('dst', 0)}",
        "the ledger": "ledger",
        "the ledger by id": f"ledger?q={protocol}",
        "models": "models",
        MODEL: f"models/{id_of('mdl', 7)}",
        "the oldest protocol by name": "protocols?q=ÄLTESTES",
        COMMON: "protocols?q=ältestes+protocol",
        "the ledger by an old name": "ledger?q=ältestes",
        "the ledger by a hash that is absent": f"ledger?q={'b' * 64}&type=label.declared",
        WORDS: "ledger?q=absent",
    }


def compare(readers):
    rng, taken = random.Random(0), defaultdict(list)
    for _, (size, http) in itertools.product(range(11), readers.items()):
        for name, path in pages(size, rng).items():
            start = time.perf_counter()
            http.get(f"/console/{path}").raise_for_status()
            taken[name, size].append(time.perf_counter() - start)
    for name in pages(SMALL, rng):
        small, large = (1000 * statistics.median(taken[name, size]) for size in readers)
        yield Figure(
            f"{name}, {LARGE:,} verdicts / {SMALL:,}",
            large / small,
            "x",
            at_most=4 if name in (WORDS, COMMON, MODEL) else 2,
            note=f"{large:.1f} ms against {small:.1f} ms",
        )


def run():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        readers = {}
        for size in (SMALL, LARGE):
            fleet = stack.enter_context(running_fleet(Path(folder, str(size)), {"audit": 1}))
            uvloop.run(fill(fleet.servers, size))
            url, token = fleet.replicas["audit"][0].url, fleet.tokens["reader"]
            http = readers[size] = stack.enter_context(visitor(url, token))
            eventually(lambda h=http: "not checked." not in text(h.get("/console/verdicts")), 60)

        yield from compare(readers)
