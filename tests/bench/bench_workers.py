"""Whether a second worker doubles throughput, and whether the API stays quick beside them."""

import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np

import troth
from tests.bench.figure import Figure
from tests.e2e.study import Study, customers
from tests.stack import running_fleet, running_stack

ROWS, RESAMPLES, QUEUE = 100_000, 15_000, 12
REPLICAS = {"audit": 1, "protocol-registry": 1, "evaluation": 2, "verdict": 1}
SINGLE_THREADED = dict.fromkeys(("TROTH_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), "1")
SAMPLES, BACKLOG = 600, 6


class Queue:
    """Evaluations of one model, each made a new job by its seed."""

    def __init__(self, fleet, client):
        study, rows = Study(client, method={"resamples": RESAMPLES}).declare(), customers(ROWS)
        study.add(rows)
        self.ids = {
            "model_id": study.seal(rows).model_id,
            "protocol_id": study.protocol.protocol_id,
        }
        self.http, self.seeds = fleet.http(), count()

    def submit(self, jobs):
        requests = [self.ids | {"seed": next(self.seeds)} for _ in range(jobs)]
        answers = [self.http.post("/v1/evaluations", json=request) for request in requests]
        return [
            f"/v1/evaluations/{each.raise_for_status().json()['report_id']}" for each in answers
        ]

    def finish(self, paths):
        for path in paths:
            assert self.http.get(path, params={"wait": 60}).json()["status"] == "succeeded"

    def seconds(self, jobs):
        start = time.perf_counter()
        self.finish(self.submit(jobs))
        return time.perf_counter() - start

    def running(self):
        items = self.http.get("/v1/evaluations?status=running").json()["items"]
        return [f"/v1/evaluations/{item['report_id']}" for item in items]

    def top_up(self):
        waiting = len(self.running())
        assert waiting >= 2, "a worker ran out of jobs"
        self.submit(BACKLOG - waiting)


def p99(http, url, between=lambda: None):
    """In milliseconds. `between` is called after every 25 requests."""
    times = []
    for number in range(1, SAMPLES + 1):
        time.sleep(0.005)
        start = time.perf_counter()
        http.get(url).raise_for_status()
        times.append(time.perf_counter() - start)
        if number % 25 == 0:
            between()
    return 1000 * np.quantile(times, 0.99)


def workers(folder):
    with (
        running_fleet(folder, REPLICAS, SINGLE_THREADED) as fleet,
        troth.Client(fleet.url, fleet.token) as client,
    ):
        queue, (first, second) = Queue(fleet, client), fleet.replicas["evaluation"]
        queue.seconds(4)
        two = min(queue.seconds(QUEUE) for _ in range(3))

        # Asked of a process that has a busy worker of its own.
        (path,) = done = queue.submit(1)
        queue.finish(done)
        idle = p99(queue.http, first.url + path)
        queue.submit(BACKLOG)
        busy = p99(queue.http, first.url + path, queue.top_up)
        queue.finish(queue.running())

        second.stop()
        one = min(queue.seconds(QUEUE) for _ in range(3))
    note = (
        f"{QUEUE} evaluations of {ROWS:,} rows, {RESAMPLES:,} resamples: {one:.1f} s, {two:.1f} s"
    )
    yield Figure("two single-threaded workers against one", one / two, "x", at_least=1.6, note=note)
    note = f"GET a report, {SAMPLES} times each: {busy:.1f} ms against {idle:.1f} ms"
    yield Figure("API p99, workers busy against idle", busy / idle, "x", at_most=10, note=note)


def start_seconds(folder):
    start = time.perf_counter()
    with running_stack(folder):
        return time.perf_counter() - start


def run():
    with tempfile.TemporaryDirectory() as scratch:
        yield from workers(Path(scratch, "fleet"))
        yield Figure("troth up, on a new folder", start_seconds(Path(scratch, "up")), "s")
        yield Figure("troth up, warm", start_seconds(Path(scratch, "up")), "s", at_most=5)
