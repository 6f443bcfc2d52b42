import asyncio
import itertools
import random
from base64 import b64decode

from tlog_scales import signing, tlog

from tests.integration.audit.ledger import draft

PROTOCOL, MODEL, DATASET = (f"{prefix}_{'1' * 32}" for prefix in ("prt", "mdl", "dst"))
JOB, OTHER_JOB = (f"rpt_{digit * 32}" for digit in "12")


async def every(replica, path, **params):
    items = []
    while True:
        page = (await replica.get(path, limit=4, **params)).json()
        items += page["items"]
        if page["next_cursor"] is None:
            return items
        params["cursor"] = page["next_cursor"]


async def test_every_mix_of_filters_matches_a_plain_scan(replica, client):
    rng = random.Random(0)
    labels = [f"lbl_{n:032x}" for n in range(3)]
    for _ in range(4):
        kinds = rng.choices(["label.declared", "model.registered"], k=10)
        named = [{"uses": rng.sample(labels, 1)} for _ in kinds]
        actors = rng.choices(["ann", "o'neil %"], k=10)
        each = zip(kinds, rng.choices(labels, k=10), named, actors, strict=True)
        await client.append([draft(*fields, actor=actor) for *fields, actor in each])
    events = await every(replica, "events")
    assert [event["position"] for event in events] == list(range(1, 41))

    since, until = events[4]["time"], events[33]["time"]
    filters = {
        "type": ("label.declared", lambda e: e["type"] == "troth.label.declared.v1"),
        "actor": ("o'neil %", lambda e: e["actor"] == "o'neil %"),
        "subject": (labels[0], lambda e: e["subject"] == labels[0]),
        "mentions": (labels[1], lambda e: labels[1] in (e["subject"], *e["data"]["uses"])),
        "since": (since, lambda e: e["time"] >= since),
        "until": (until, lambda e: e["time"] <= until),
    }
    for names in itertools.chain(*(itertools.combinations(filters, n) for n in (1, 2, 6))):
        expected = [e for e in events if all(filters[name][1](e) for name in names)]
        assert await every(replica, "events", **{n: filters[n][0] for n in names}) == expected

    assert (await replica.get(f"events/{events[7]['id']}")).json() == events[7]
    assert (await replica.get("events/41")).status_code == 404
    for bad in ({"kind": "x"}, {"since": "2026-01-01"}, {"after": -1}, {"limit": 1001}):
        assert (await replica.get("events", **bad)).status_code == 422


async def test_a_tail_waits_for_a_match_on_any_replica(bench, replica, client):
    await bench.replica()
    waiting = asyncio.ensure_future(replica.get("events", type="model.registered", wait=30))
    await client.append([draft()])
    await asyncio.sleep(0.05)
    assert not waiting.done()
    await client.append([draft("model.registered")])
    assert [event["position"] for event in (await waiting).json()["items"]] == [2]


async def test_attempts_keep_failures_and_state_goes_back_in_time(bench, replica, client):
    evaluation, verdict = await bench.client("evaluation"), await bench.client("verdict")
    ids = {"protocol_id": PROTOCOL, "model_id": MODEL, "dataset_id": DATASET}
    await client.append([draft("protocol.declared", PROTOCOL, {"name": "p"})])
    await evaluation.append(
        [
            draft("evaluation.requested", JOB, ids),
            draft("evaluation.started", JOB, {"attempt": 1}),
            draft("evaluation.started", JOB, {"attempt": 2}),
            draft("evaluation.failed", JOB, {"reason": "timeout"}),
            draft("evaluation.requested", JOB, ids),
            draft("evaluation.started", JOB, {"attempt": 1}),
            draft("trial.requested", OTHER_JOB, ids | {"model_id": "mdl_" + "2" * 32}),
        ]
    )
    await verdict.append([draft("verdict.issued", JOB, {"overall": "fail", "confirmatory": True})])

    told = ("position", "tries", "status", "reason", "overall")
    attempts = await every(replica, "attempts", protocol_id=PROTOCOL)
    assert [[each[field] for field in told] for each in attempts] == [
        [2, 2, "failed", "timeout", None],
        [6, 1, "succeeded", None, "fail"],
        [8, 0, "running", None, None],
    ]
    assert await every(replica, "attempts", model_id=MODEL, status="failed") == attempts[:1]
    in_sql = await bench.sql("SELECT status FROM attempts ORDER BY position", holder="reader")
    assert [row[0] for row in in_sql] == [each["status"] for each in attempts]

    then = await every(replica, "state", at=5)
    assert [(s["kind"], s["last_event"], s["fields"]) for s in then] == [
        ("protocol", "troth.protocol.declared.v1", {"name": "p"}),
        ("evaluation", "troth.evaluation.failed.v1", ids | {"attempt": 2, "reason": "timeout"}),
    ]
    assert [s["position"] for s in await every(replica, "state")] == [1, 8, 9]
    assert (await replica.get("state", at=10)).json()["reason"] == "beyond_head"
    assert [e["position"] for e in await every(replica, f"timeline/{PROTOCOL}")] == [*range(1, 10)]
    assert [e["position"] for e in await every(replica, f"lineage/{OTHER_JOB}")] == [1, 8]
    assert (await replica.get(f"receipts/{OTHER_JOB}")).json()["reason"] == "no_verdict"


async def test_an_independent_library_accepts_the_served_proofs(replica, client):
    key = signing.Vkey.from_string((await replica.get("key")).text.strip())
    checkpoints = []
    for count in (1, 6, 1, 13):
        await client.append([draft() for _ in range(count)])
        checkpoints.append(tlog.Checkpoint.from_text((await replica.get("checkpoint")).text))
        checkpoints[-1].verify(key)

    async def proof(kind, **params):
        return list(
            map(b64decode, (await replica.get(f"proofs/{kind}", **params)).json()["hashes"])
        )

    for old, new in itertools.combinations(checkpoints, 2):
        hashes = await proof("consistency", **{"from": old.size, "to": new.size})
        tlog.ConsistencyProof(old.size, new.size, hashes).check(old.root_hash, new.root_hash)
    for event in await every(replica, "events"):
        hashes = await proof("inclusion", position=event["position"], size=21)
        theirs = tlog.InclusionProof(event["position"] - 1, 21, hashes)
        theirs.check(bytes.fromhex(event["hash"]), checkpoints[-1].root_hash)
    for beyond in ({"position": 22}, {"position": 1, "size": 22}, {"position": 0}):
        assert (await replica.get("proofs/inclusion", **beyond)).status_code == 422


async def test_a_page_reads_few_rows_while_the_statistics_lag(bench, replica, client, monkeypatch):
    """The planner believes that next to nothing lies past the last position that it has seen."""
    await client.append([draft() for _ in range(100)], {})
    await bench.sql("ANALYZE audit.ledger")
    for _ in range(2):
        await client.append([draft() for _ in range(1000)], {})
    database, plans = replica.audit.database, []

    def explaining(fetch):
        async def explain_first(query, *arguments):
            if "stored" in query:
                plans.append("".join(row[0] for row in await fetch(f"EXPLAIN {query}", *arguments)))
            return await fetch(query, *arguments)

        return explain_first

    for name in ("fetch", "fetch_by_index"):
        monkeypatch.setattr(database, name, explaining(getattr(database, name)))
    filters = {"project": {}, "type": {"type": "label.declared"}, "actor": {"actor": "tester"}}
    for index, given in filters.items():
        assert (
            len((await replica.get("events", after=1500, limit=50, **given)).json()["items"]) == 50
        )
        assert f"ledger_by_{index}" in plans[-1]
        assert "Sort" not in plans[-1]
