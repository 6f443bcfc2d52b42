"""Jobs and projections on the real ledger, with work that a test can make fail or hang."""

import asyncio
import uuid
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import pytest
import pytest_asyncio
from sqlalchemy import text

from tests.stack import fresh_servers_in
from troth_contracts.backtests import BacktestRequested
from troth_contracts.errors import InvalidArgument, Unavailable
from troth_contracts.event_data import Progress
from troth_contracts.ledger import Draft
from troth_domain.backtests import BACKTEST_JOBS, BACKTESTS, completed
from troth_domain.commands import Caller, Command
from troth_domain.jobs import CancelJob, needs_launch
from troth_ledger.canonical import content_id, fingerprint
from troth_runtime.commands import loader
from troth_runtime.database import storage_error
from troth_runtime.jobs import progress, workers
from troth_runtime.jobs.requests import await_job, request_job
from troth_runtime.jobs.runner import JobRunner, running_jobs
from troth_runtime.projection import store
from troth_runtime.projection.batch import Projection
from troth_runtime.runtime import open_runtime
from troth_runtime.service import find_service

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECTION = Projection([BACKTESTS])
ASK = Command(Caller("tester", "author"))
ANY_ID = content_id("any", 1)


class State(NamedTuple):
    job_id: str
    job: object


def id_of(name):
    return content_id("bkt", name)


def requested(job_id):
    ids = dict.fromkeys(["protocol_id", "model_id", "dataset_id"], ANY_ID)
    rest = {"engine": "test_anchors", "cutoffs": (), "seed": 0, "scores_ids": ()}
    return BacktestRequested(backtest_id=job_id, method_version=1, **ids, **rest)


def done(job):
    return [completed(job, ANY_ID, fingerprint(1))]


def decide(_, state):
    return [requested(state.job_id)] if needs_launch(state.job) else []


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ledger(tmp_path_factory):
    with fresh_servers_in(tmp_path_factory.mktemp("jobs")) as servers:
        async with find_service("audit").start(servers.settings("audit")):
            yield servers


def replica(servers, **settings):
    return open_runtime("backtest", servers.settings("backtest", **settings), PROJECTION)


@asynccontextmanager
async def worker(servers, work, **settings):
    async with (
        replica(servers, drain_seconds=0.1, workers=1, **settings) as runtime,
        running_jobs(runtime, JobRunner(runtime, BACKTEST_JOBS, work)),
    ):
        yield runtime


async def run(runtime, name):
    await launch(runtime, name)
    return await await_job(runtime, BACKTEST_JOBS, id_of(name), 30)


async def story(runtime, name):
    entries = (await runtime.ledger.read(0)).entries
    return [entry.type.split(".")[2] for entry in entries if entry.subject == id_of(name)]


def raising(*errors):
    left = list(errors)

    async def work(job):
        if left:
            raise left.pop(0)
        return done(job)

    return work


async def sql(runtime, statement):
    async with runtime.engine.connect() as connection:
        result = await connection.execute(text(statement))
        return result.all() if result.returns_rows else None


async def dump(runtime):
    tables = ("cursor", "versions", "records", "record_keys")
    return [await sql(runtime, f"SELECT * FROM {table} t ORDER BY t::text") for table in tables]


def draft(event, data, type=None):
    names = dict.fromkeys(["subject", "aggregate"], event.event_subject())
    keys = {"idempotency_key": uuid.uuid4().hex, "actor": "tester"}
    return Draft(
        type=type or event.event_type(), topic=event.event_topic(), data=data, **names, **keys
    )


async def test_a_passing_fault_costs_an_attempt_and_a_repeat_costs_nothing(ledger):
    async with worker(ledger, raising(Unavailable("blobs_unavailable", ""))) as runtime:
        first = await run(runtime, "a")
        assert (first.status, first.attempts) == ("succeeded", 2)
        assert await run(runtime, "a") == first
        assert await story(runtime, "a") == ["requested", "started", "started", "completed"]


async def test_a_long_job_tells_each_new_step_once(ledger, monkeypatch):
    monkeypatch.setattr(progress, "EVERY_SECONDS", 0.01)

    async def work(job):
        async with progress.reported(runtime, BACKTEST_JOBS, job) as tell:
            for step in (Progress(step="reading", done=0.1), Progress(step="ranking", done=0.5)):
                tell(step.step, step.done)
                told = replace(BACKTEST_JOBS, settled=lambda job, step=step: job.progress == step)
                await await_job(runtime, told, job.backtest_id, 30)
                await asyncio.sleep(0.05)
        return done(job)

    async with worker(ledger, work) as runtime:
        assert (await run(runtime, "long")).status == "succeeded"
        assert (await story(runtime, "long"))[2:] == ["progressed", "progressed", "completed"]


async def test_the_last_attempt_fails_the_job_and_the_same_request_relaunches_it(ledger):
    async with worker(
        ledger, raising(*[Unavailable("worker_died", "")] * 2), job_attempts=2
    ) as runtime:
        failed = await run(runtime, "b")
        assert (failed.status, failed.reason) == ("failed", "job_failed:worker_died")
        again = await run(runtime, "b")
        assert (again.status, again.reason, again.attempts) == ("succeeded", None, 1)
        assert again.position == failed.position


@pytest.mark.parametrize(
    ("error", "reason"),
    [(InvalidArgument("bad_row", "key 007"), "bad_row"), (KeyError("key 007"), "internal_error")],
)
async def test_a_lasting_fault_fails_at_once_and_quotes_no_row(ledger, error, reason, caplog):
    async with worker(ledger, raising(error)) as runtime:
        job = await run(runtime, uuid.uuid4().hex)
        assert (job.reason, job.attempts) == (f"job_failed:{reason}", 1)
        assert all(b"key 007" not in entry.raw for entry in (await runtime.ledger.read(0)).entries)
    assert "key 007" not in caplog.text


async def test_a_result_that_comes_after_the_deadline_is_not_recorded(ledger):
    timed_out, finished = asyncio.Event(), asyncio.Event()

    async def slow(job):
        with suppress(asyncio.CancelledError):  # As a worker that has not heard of it.
            await timed_out.wait()
        finished.set()
        return done(job)

    async with worker(ledger, slow, job_deadline_seconds=0.4) as runtime:
        assert (await run(runtime, "c")).reason == "timeout"
        timed_out.set()
        await finished.wait()
        await asyncio.sleep(0.2)
        assert await story(runtime, "c") == ["requested", "started", "failed"]


async def launch(runtime, name):
    async def load(records):
        return State(id_of(name), await records.find(BACKTESTS, id_of(name)))

    return await request_job(runtime, BACKTEST_JOBS, ASK, decide, load)


async def cancel(runtime, name):
    load = loader(BACKTESTS, id_of(name))
    await runtime.execute(CancelJob(ASK.caller), BACKTEST_JOBS.cancel, load)


async def test_a_short_job_passes_a_long_one_which_a_cancellation_stops(ledger, monkeypatch):
    monkeypatch.setattr(workers, "HELD_UP_SECONDS", 0.05)
    begun, stopped = asyncio.Event(), asyncio.Event()

    async def work(job):
        if job.backtest_id == id_of("endless"):
            begun.set()
            try:
                await asyncio.sleep(60)
            finally:
                stopped.set()
        if job.backtest_id == id_of("tried") and workers.out_of_turn.get():
            raise workers.GaveWay("gave_way", "")
        return done(job)

    async with worker(ledger, work) as runtime:
        await launch(runtime, "endless")
        await asyncio.wait_for(begun.wait(), 20)
        await launch(runtime, "tried")
        assert (await run(runtime, "short")).status == "succeeded"
        assert not stopped.is_set()
        await cancel(runtime, "endless")
        await asyncio.wait_for(stopped.wait(), 10)
        assert await story(runtime, "endless") == ["requested", "started", "failed"]
        tried = await run(runtime, "tried")
        assert (tried.status, tried.attempts) == ("succeeded", 1)


async def test_racing_requests_do_not_pass_the_quota_and_a_repeat_is_no_new_job(ledger):
    async with replica(ledger, quotas={"*": {"running_jobs": 2}}) as runtime:
        names = [f"quota {n}" for n in range(5)]
        found = await asyncio.gather(*(launch(runtime, n) for n in names), return_exceptions=True)
        assert Counter(job.reason for job in found) == {None: 2, "job_quota_exceeded": 3}
        for name, job in zip(names, found, strict=True):
            if job.reason is None:
                assert await launch(runtime, name) == job
                await cancel(runtime, name)


async def test_replicas_that_race_for_one_request_append_it_once(ledger):
    async with worker(ledger, raising()) as one, worker(ledger, raising()) as two:
        jobs = await asyncio.gather(*(run(runtime, "d") for runtime in [one, two] * 5))
        assert {job.status for job in jobs} == {"succeeded"}
        assert await story(one, "d") == ["requested", "started", "completed"]


async def test_a_conflict_repeats_the_heavy_check_only_for_other_inputs(ledger):
    async with worker(ledger, raising()) as runtime:
        checked = []

        async def load(records):
            """The inputs are "first", until the job "third" exists."""
            await records.find(BACKTESTS, id_of("rival"))
            job_id = id_of("second" if await records.find(BACKTESTS, id_of("third")) else "first")
            return State(job_id, await records.find(BACKTESTS, job_id))

        async def check(state):
            checked.append(state.job_id)
            await run(runtime, "third" if len(checked) == 1 else "rival")

        job = await request_job(runtime, BACKTEST_JOBS, ASK, decide, load, check)
        assert checked == [id_of("first"), id_of("second")]
        assert (job.backtest_id, await story(runtime, "first")) == (id_of("second"), [])


async def test_an_event_that_no_projection_could_read_is_not_appended(ledger):
    async with replica(ledger) as runtime:
        broken = requested(id_of("broken")).model_copy(update={"seed": None})
        with pytest.raises(InvalidArgument, match="could not be read back"):
            await runtime.create(ASK.caller, BACKTESTS, broken)
        assert await story(runtime, "broken") == []


async def test_a_field_from_a_newer_release_stops_nothing_and_is_kept_for_it(ledger):
    async with worker(ledger, raising()) as runtime:
        event = requested(id_of("newer"))
        await runtime.ledger.append([draft(event, event.document() | {"priority": 3})])
        assert (await run(runtime, "newer")).status == "succeeded"
        query = f"SELECT body->>'priority' FROM records WHERE id = '{event.backtest_id}'"
        assert await sql(runtime, query) == [("3",)]


async def test_a_rebuild_gives_the_same_records_and_emits_nothing(ledger):
    async with worker(ledger, raising()) as runtime:
        await run(runtime, "e")
        await runtime.projector.catch_up()
        before, head = await dump(runtime), await runtime.ledger.head()
        assert await runtime.projector.rebuild() == head == await runtime.ledger.head()
        assert await dump(runtime) == before


async def test_what_a_replica_has_cached_gives_way_to_another_s_write_and_to_a_rebuild(ledger):
    async with replica(ledger) as ours, replica(ledger) as theirs:
        job_id = (await launch(ours, "cached")).backtest_id
        assert await ours.get(BACKTESTS, job_id) is await ours.get(BACKTESTS, job_id)
        await cancel(theirs, "cached")
        await theirs.projector.catch_up()
        assert (await ours.get(BACKTESTS, job_id)).reason == "cancelled"
        await sql(ours, """UPDATE records SET body = body || '{"seed": 7}'""")
        await sql(ours, "UPDATE cursor SET revision = revision")
        assert (await ours.get(BACKTESTS, job_id)).seed == 7
        await theirs.projector.rebuild()
        assert (await ours.get(BACKTESTS, job_id)).seed == 0


async def test_records_from_older_rules_are_made_again_and_newer_ones_are_left_alone(ledger):
    async with worker(ledger, raising()) as runtime:
        await run(runtime, "f")
        await runtime.projector.catch_up()
        before = await dump(runtime)
        await sql(runtime, "DELETE FROM record_keys")
        await sql(runtime, f"UPDATE cursor SET revision = {store.REVISION + 1}")
        with pytest.raises(Unavailable, match="a newer release has taken it over"):
            await runtime.check_ready()
        await sql(runtime, f"UPDATE cursor SET revision = {store.REVISION - 1}")
        await runtime.check_ready()
        assert await dump(runtime) == before


@pytest.mark.parametrize("query", ["SELECT * FROM lost", "SELECT lost FROM cursor"])
async def test_a_missing_table_is_not_an_outage_to_wait_out(ledger, query):
    async with replica(ledger) as runtime:
        with pytest.raises(Exception, match="does not exist") as caught:
            await sql(runtime, query)
    error = storage_error(caught.value)
    assert (error.code, error.reason) == ("failed_precondition", "database_not_migrated")
    assert storage_error(ConnectionRefusedError()).code == "unavailable"


async def test_a_projection_stops_unready_at_an_event_from_a_newer_release(ledger):
    """This comes last, since the ledger then holds an event that these rules cannot apply."""
    async with replica(ledger) as runtime:
        newer = draft(requested(id_of("g")), {}, "troth.backtest.requested.v99")
        (appended,) = await runtime.ledger.append([newer])
        with pytest.raises(Unavailable, match=f"entry {appended.position} is a .* newer release"):
            await runtime.check_ready()
        assert runtime.projector.cursor.position == appended.position - 1
