"""Each service as its own process, with two registries and two evaluation workers."""

import asyncio
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import nats
import pytest

import troth
from tests.e2e.study import Study, customers
from tests.stack import eventually, running_fleet
from troth_contracts.topology import STREAM, inbox_prefix

EXAMPLES = Path(__file__).parents[2] / "deploy/examples/subscribers"
REPLICAS = {"audit": 1, "protocol-registry": 2, "evaluation": 2, "verdict": 1}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("fleet"), REPLICAS) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def fleet_client(fleet):
    with troth.Client(fleet.url, fleet.token) as client:
        yield client


async def test_one_of_twenty_racing_evaluations_is_confirmatory(fleet, fleet_client):
    study, rows = Study(fleet_client).declare(), customers()
    study.add(rows)
    models = [study.seal(rows) for _ in range(20)]

    async with troth.AsyncClient(fleet.url, fleet.token) as racing:
        results = await asyncio.gather(
            *(racing.evaluate(model, study.protocol, anyway=True) for model in models)
        )

    verdicts = [result.report.verdict for result in results]
    assert sorted(verdict.prior_test_accesses for verdict in verdicts) == list(range(20))
    (first,) = [result for result in results if result.confirmatory]
    history = fleet_client.holdout_accesses(study.dataset)
    assert [access.ordinal for access in history] == list(range(20, 0, -1))
    assert history[-1].job_id == first.report_id
    issued = fleet_client.verdicts(protocol=study.protocol)
    assert sorted(verdict.confirmatory for verdict in issued) == [False] * 19 + [True]


@contextmanager
def example(command, stack, folder, after):
    """Yields a function that gives the next report id that the example prints."""
    (folder / "verdicts.position").write_text(str(after))
    place = {"subject": "troth.events.verdict.issued.>", "position": after}
    (folder / "verdicts.bookmark").write_text(json.dumps(place))
    environment = os.environ | {"TROTH_NATS_URL": stack.nats_url}
    lines = queue.Queue()
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            yield lambda: lines.get(timeout=90).split()[1:]
        finally:
            process.kill()
            reader.join()


@pytest.fixture(scope="module")
def across_a_rebuild(fleet, fleet_client, tmp_path_factory):
    """What should be printed, and what each example printed, as the stream was lost midway."""
    commands = {
        name: [sys.executable, EXAMPLES / name] for name in ("with_troth.py", "with_nats_py.py")
    }
    if shutil.which("node") and (EXAMPLES / "node_modules").exists():
        commands["with_nats_js.mjs"] = ["node", EXAMPLES / "with_nats_js.mjs"]
    study, rows = Study(fleet_client).declare(), customers()
    study.add(rows)

    async def lose_the_stream():
        url, inbox = fleet.servers.nats_url("audit"), inbox_prefix("audit")
        async with await nats.connect(url, inbox_prefix=inbox) as connection:
            await connection.jsm().delete_stream(STREAM)

    head, expected, printed = fleet_client.audit_head(), [], {name: [] for name in commands}
    with ExitStack() as running:
        readers = {
            name: running.enter_context(
                example(command, fleet, tmp_path_factory.mktemp("run"), head)
            )
            for name, command in commands.items()
        }
        for advice in ("ship", "hold", "hold"):
            job = fleet_client.evaluate(study.seal(rows), study.protocol, anyway=True)
            expected.append([advice, job.report_id])
            for name, next_line in readers.items():
                printed[name].append(next_line())
            if advice == "ship":
                asyncio.run(lose_the_stream())
    return expected, printed


@pytest.mark.parametrize("name", ["with_troth.py", "with_nats_py.py", "with_nats_js.mjs"])
def test_a_subscriber_misses_and_repeats_nothing_when_the_stream_is_rebuilt(across_a_rebuild, name):
    expected, printed = across_a_rebuild
    if name not in printed:
        pytest.skip("it needs Node.js, and `npm install` in deploy/examples/subscribers")
    assert printed[name] == expected


def test_a_worker_killed_after_its_receipt_leaves_it_and_the_retry_agrees(
    fleet, fleet_client, client
):
    rows = customers(15_000)

    def request(client):
        study = Study(client, name="killed midway", method={"resamples": 50_000}).declare()
        study.add(rows)
        return client.evaluate(study.seal(rows, name="gbdt"), study.protocol, wait=False)

    job = request(fleet_client)
    (receipt,) = eventually(lambda: fleet_client.holdout_accesses(job.dataset_id))
    workers = fleet.replicas["evaluation"]
    for worker in workers:
        worker.pause()
    for worker in workers:
        worker.kill()
    assert fleet_client.holdout_accesses(job.dataset_id) == [receipt]

    workers[0].start(wait=False)
    undisturbed = client.evaluation(request(client), wait=True).report
    workers[0].process.wait_ready()
    retried = fleet_client.evaluation(job, wait=True)

    assert retried.attempts == 2
    assert fleet_client.holdout_accesses(job.dataset_id) == [receipt]
    assert retried.report.verdict.confirmatory
    assert retried.report.evidence == undisturbed.evidence
    assert retried.report.verdict == undisturbed.verdict
