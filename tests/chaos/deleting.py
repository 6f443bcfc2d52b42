"""A crash at each step of an erasure, an expiry and a collection, and a race at each.

While one of two registries stalls at a step, the other may finish the work, and a client sends and
evaluates the very bytes that are being deleted. The stalled one then goes on from where it was.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

import troth
from tests.e2e.study import Study, customers, refused, unique
from tests.searching import age, files_with, tables_with
from tests.stack import eventually, running_fleet
from troth_contracts.topology import SERVICES
from troth_runtime.blobs import Blobs

_DELETING = [
    *("before condemn", "after condemn", "after storage.deletion_begun"),
    *("before delete", "after delete"),
]
_REMOVING = ["before file.removed", "after file.removed"]
_UPLOAD_SECONDS = 15


class Bench:
    def __init__(self, fleet, folder):
        self.fleet, self.folder, self.steps = fleet, folder, folder / "steps"
        self.blobs = Blobs(fleet.blobs.as_uri())

    def client(self):
        """In a new project."""
        project = self.fleet.add_project(unique("team"))
        return troth.Client(self.fleet.url, self.fleet.token, project=project, patience=120)

    @contextmanager
    def struck(self, step, how, work):
        """The body runs once `work` has come to the step, and `work` then runs to its end."""
        (self.folder / "armed").write_text(how)
        (self.folder / "armed").rename(self.steps / step)
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            try:
                eventually(lambda: (self.steps / "struck").exists(), 120)
                yield
            finally:
                (self.steps / "struck").unlink(missing_ok=True)
            if how == "crash":
                registries = self.fleet.replicas["protocol-registry"]
                dead = eventually(lambda: next((it for it in registries if not it.running), None))
                dead.kill()
                dead.start()
            working.result()
        time.sleep(1)  # A delete that was held up arrives.

    def recomputes(self, study):
        evaluation = study.client.evaluate(study.model, study.protocol, anyway=True)
        path = study.client.receipt(evaluation, self.folder / "receipt.zip", with_inputs=True)
        assert troth.verify(path, key=study.client.ledger_keys()).ok
        return evaluation.report.verdict.criteria[0].units


def erasure(bench, step, how):
    rows = customers(60)
    key, ours, theirs = rows["customer"][9], *(Study(bench.client()).declare() for _ in "ab")
    ours.add(rows)
    ours.model = ours.seal(rows)
    waiting = ours.client.evaluate(ours.model, ours.protocol, anyway=True, wait=False)
    with bench.struck(step, how, lambda: ours.client.erase(key)):
        theirs.judge(rows)
    assert ours.client.evaluation(waiting.report_id).report.verdict.criteria[0].units == 60
    assert (bench.recomputes(ours), bench.recomputes(theirs)) == (59, 60)
    theirs.client.erase(key)
    assert not files_with(key, bench.fleet.blobs)
    assert not tables_with(key, bench.fleet.servers.database_url("admin"))


def expiry(bench, step, how):
    client, start = bench.client(), datetime(2026, 1, 1, tzinfo=UTC)
    events = customers(20).with_columns(at=start + pl.int_range(20) * timedelta(hours=1))
    http = bench.fleet.http()
    # So that the step is reached for this file, and no other.
    eventually(lambda: not _unpinned_uploads(http), 120)
    file = client.upload(events)
    with bench.struck(step, how, lambda: None):
        if how == "stall":
            client.add_snapshot(client.upload(events), entity="customer", time="at")
    if how == "stall":
        bench.blobs.check(file.digest)
        return
    eventually(lambda: not bench.blobs.copies(file.digest), 60)
    with refused("file_expired"):
        client.add_snapshot(file, entity="customer", time="at")
    client.add_snapshot(client.upload(events), entity="customer", time="at")
    bench.blobs.check(file.digest)


def _unpinned_uploads(http):
    entries = [json.loads(line) for line in http.get("/v1/audit/export").text.splitlines()]
    stored, pinned = {}, set()
    for entry in entries:
        pinned.update(entry["data"].get("file_digests", ()))
        if ".file.uploaded." in entry["type"]:
            stored[entry["subject"]] = entry["data"]["digest"]
        elif ".file.removed." in entry["type"]:
            del stored[entry["subject"]]
    return set(stored.values()) - pinned


def collection(bench, step, how):
    study, rows = Study(bench.client()).declare(), customers(60)
    study.add(rows)
    first = study.seal(rows)
    with refused("scores_already_sealed"):
        study.client.add_scores(rows, first, column="noise")
    age(bench.fleet.blobs / "v1")
    with bench.struck(step, how, lambda: study.client.gc(delete=True)):
        study.model = study.seal(rows, "noise")
    assert bench.recomputes(study) == 60
    study.model = first
    assert bench.recomputes(study) == 60


CASES = [
    (scenario, step, how)
    for scenario, steps in {
        erasure: [
            *("after erasure.listed", "after erasure.recorded", "after erasure.sketches_kept"),
            *("before erasure.blob_replaced", "after erasure.blob_replaced"),
            *_REMOVING,
            *_DELETING,
            "before erasure.completed",
        ],
        expiry: [*_REMOVING, *_DELETING],
        collection: _DELETING,
    }.items()
    for step in steps
    for how in ("crash", "stall")
]


def run(folder, cases, say, deadline):
    """Returns how many cases were run, which is all of them unless `deadline` came first."""
    done = 0
    # Where uploads expire within seconds, their steps would be taken for those of the others.
    for days, own in ((7, (erasure, collection)), (_UPLOAD_SECONDS / 86_400, (expiry,))):
        if not (due := [it for it in cases if it[0] in own]) or time.monotonic() > deadline:
            continue
        (home := folder / own[0].__name__ / "steps").mkdir(parents=True)
        environment = {"PYTHONPATH": str(Path(__file__).parent / "steps"), "CHAOS_STEPS": str(home)}
        counts = dict.fromkeys(SERVICES, 1) | {"protocol-registry": 2}
        environment["TROTH_UPLOAD_DAYS"] = str(days)
        with running_fleet(home.parent, counts, environment) as fleet:
            for scenario, step, how in due:
                if time.monotonic() < deadline:
                    say(f"{scenario.__name__}: {how} {step}")
                    scenario(Bench(fleet, home.parent), step, how)
                    done += 1
            assert not any("is damaged" in log.read_text() for log in fleet.log.parent.iterdir())
    return done
