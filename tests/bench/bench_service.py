"""The main job through HTTP, large and small, and an access as the ledger fills."""

import asyncio
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import median

import nats
import psutil
from sklearn.metrics import roc_auc_score

import troth
from tests.bench.figure import Figure, median_seconds
from tests.e2e.study import Study, customers, unique
from tests.stack import running_stack

RANKING = [
    "auc",
    *(f"{name}@{percent}pct" for name in ("lift", "capture") for percent in (1, 5, 10)),
    "precision@list",
    "recall@list",
    "alert_precision@budget",
]


def upload_to_verdict(client, folder, rows):
    """Seconds, from two CSV files in shuffled order: the outcomes, and three scorers' scores."""
    outcomes, scores = folder / "outcomes.csv", folder / "scores.csv"
    rows.select("customer", "left").sample(fraction=1, shuffle=True, seed=1).write_csv(outcomes)
    rows.drop("left").sample(fraction=1, shuffle=True, seed=2).write_csv(scores)
    comparators = {column: unique(column) for column in ("current", "noise")}
    study = Study(
        client,
        metrics=RANKING,
        comparators=list(comparators.values()),
        banding_policy={"list_size": 500, "alert_budget": 50},
        method={"resamples": 2000},
    ).declare()

    marks = [time.perf_counter()]
    dataset = study.add(outcomes)
    marks.append(time.perf_counter())
    file, model = client.upload(scores), client.add_model(unique("model"), dataset)
    for column, scorer in {"good": model, **comparators}.items():
        client.add_scores(file, scorer, column=column, dataset=dataset)
    marks.append(time.perf_counter())
    verdict = client.evaluate(model, study.protocol).report.verdict
    marks.append(time.perf_counter())
    assert verdict.confirmatory
    assert len(verdict.criteria) == 20
    return [later - earlier for earlier, later in pairwise(marks)]


def large(folder):
    """Each run has a stack of its own, so that none pays for merging another's index."""
    rows, runs = customers(1_000_000), []
    truth, scores = (rows["left"] == "Yes").to_numpy(), rows["good"].to_numpy()
    peer = median_seconds(lambda: roc_auc_score(truth, scores), 5)
    for name in "xyz":
        with running_stack(folder / name) as stack, troth.Client(stack.url, stack.token) as client:
            upload_to_verdict(client, folder, customers(5_000))
            runs.append(upload_to_verdict(client, folder, rows))
    parts = sorted(runs, key=sum)[1]
    note = "dataset {:.1f} s, scores {:.1f} s, evaluation {:.1f} s".format(*parts)
    yield Figure(
        "1,000,000 rows, three scorers, ten metrics: first upload to verdict",
        sum(parts) / peer,
        "calls of roc_auc_score",
        at_most=12,
        note=f"{note}; one call {peer:.2f} s",
    )


def largest(stack, client, folder):
    seconds = sum(upload_to_verdict(client, folder, customers(10_000_000)))
    yield Figure("10,000,000 rows: first upload to verdict", seconds, "s")
    family = psutil.Process(stack.process.pid).children(recursive=True)
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in family)
    peak = max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024 / 1e9
    yield Figure("its largest process", peak, "GB", at_most=4)


async def request_to_event(stack, requests):
    times = []
    async with await nats.connect(stack.nats_url) as connection:
        verdicts = await connection.subscribe("troth.events.verdict.issued.>")
        await connection.flush()
        http = stack.http()
        for request in requests:
            start = time.perf_counter()
            answer = http.post("/v1/evaluations", json=request).raise_for_status().json()
            message = await verdicts.next_msg(timeout=60)
            times.append(time.perf_counter() - start)
            assert answer["report_id"].encode() in message.data
    return times


def small(stack, client):
    study, requests = Study(client, method={"resamples": 2000}).declare(), []
    for seed in range(21):
        rows = customers(1_000, seed)
        study.add(rows)
        model = study.seal(rows)
        requests.append({"model_id": model.model_id, "protocol_id": study.protocol.protocol_id})
    times = asyncio.run(request_to_event(stack, requests))
    note = f"median of {len(times)}, each on a fresh holdout; slowest {1000 * max(times):.0f} ms"
    yield Figure("1,000 rows: request to verdict event", 1000 * median(times), "ms", note=note)


def accesses(client, http):
    """Every table numbers its rows from 1, so no earlier one can be ruled out by its keys."""
    label = client.add_label(unique("left"), classes=["No", "Yes"]).label_id

    def add_and_look(seed):
        rows = customers(1_000, seed, keys=range(1, 1_001)).select("customer", "left")
        file = client.upload(rows)
        dataset = client.add_dataset(file, name="rows", entity="customer", labels={label: "left"})
        path = f"/v1/holdouts/{dataset.dataset_id}/accesses"
        start = time.perf_counter()
        standing = http.post(path, json={}).raise_for_status().json()["standing"]
        seconds = time.perf_counter() - start
        assert standing["seen_share"] == 0
        return seconds

    few = median([add_and_look(seed) for seed in range(21)][5:16])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_and_look, range(21, 1_000)))
    many = median(add_and_look(seed) for seed in range(1_000, 1_011))
    note = f"{1000 * many:.1f} ms against {1000 * few:.1f} ms, all tables with the keys 1 to 1,000"
    yield Figure(
        "an access after 1,000 datasets against after 10", many / few, "x", at_most=2, note=note
    )


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from large(folder)
        with running_stack(folder / "a") as stack, troth.Client(stack.url, stack.token) as client:
            yield from small(stack, client)
            yield from largest(stack, client, folder)
        with running_stack(folder / "b") as stack, troth.Client(stack.url, stack.token) as client:
            yield from accesses(client, stack.http())
