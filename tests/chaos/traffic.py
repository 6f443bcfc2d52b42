"""Clients that write throughout, and a subscriber that listens throughout."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import polars as pl

import troth
from tests.e2e import live
from tests.e2e.study import Study, customers, unique

START = datetime(2026, 1, 1, tzinfo=UTC)


def cancel(client, evaluation, kept):
    """Whether it came in time. It races with the worker."""
    try:
        return kept(client.cancel(evaluation))
    except troth.TrothError as error:
        if error.reason != "job_finished":
            raise


def write(client, seed, acknowledged, cancelling=False):
    """One team's study: two models that compete for a holdout, and then a backtest."""

    def kept(record):
        acknowledged.append(record)
        return record

    study = Study(client, banding_policy={"alert_budget": 10}).declare()
    rows = customers(120, seed).with_columns(
        seen=START + pl.duration(days=pl.int_range(120) % 60), known=START + timedelta(days=90)
    )
    kept(study.protocol)
    dataset = kept(study.add(rows, anchor="seen", outcome_at="known"))
    file = kept(client.upload(rows))
    kept(client.add_scores(file, study.comparator, column="current", dataset=dataset, as_of="seen"))
    for column in ("good", "noise"):
        model = kept(client.add_model(unique("model"), dataset))
        kept(client.add_scores(file, model, column=column, as_of="seen"))
        evaluation = kept(client.evaluate(model, study.protocol, anyway=True, wait=False))
        if cancelling and cancel(client, evaluation, kept) and seed % 2:
            kept(client.evaluate(model, study.protocol, anyway=True, wait=False))
    kept(client.backtest(model, study.protocol, anyway=True, wait=False))


def write_live_study(client, acknowledged):
    """Two looks, mostly. Each batch is sent twice, and the outcomes come positives first."""
    study = live.start(client, max_units=120, looks=2)
    rows = live.population(120, skill=1.0)
    for part in (*rows.iter_slices(50), rows):
        client.add_predictions(study, live.predictions(part), entity="customer")
    for part in (*rows.sort("churned", descending=True).iter_slices(70), rows):
        client.add_outcomes(study, live.outcomes(part))
    acknowledged.append(study)


@contextmanager
def writing(fleet, writers, projects=(None,), cancelling=False, live_studies=False):
    """Yields the list of acknowledged writes. A writer's error is raised on exit.

    With `cancelling`, every third study cancels its evaluations, and half of those ask again.
    With `live_studies`, every other one is followed by a live study.
    """
    acknowledged, stop, seeds = [], threading.Event(), itertools.count()

    def keep_writing(project):
        with troth.Client(fleet.url, fleet.token, project=project, patience=90) as client:
            while not stop.is_set():
                seed = next(seeds)
                try:
                    write(client, seed, acknowledged, cancelling and seed % 3 == 1)
                    if live_studies and seed % 2 == 0:
                        write_live_study(client, acknowledged)
                except BaseException:
                    stop.set()  # Now, so that the run ends close to the cause.
                    raise

    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(keep_writing, projects[n % len(projects)]) for n in range(writers)]
        try:
            yield acknowledged
        finally:
            stop.set()
            for writer in running:
                writer.result()


@contextmanager
def listening(fleet):
    """Yields the list of verdict events heard."""
    heard, stop = [], threading.Event()

    async def listen():
        async for event in troth.subscribe(url=fleet.nats_url):
            heard.append(event)

    async def until_stopped():
        task = asyncio.create_task(listen())
        await asyncio.to_thread(stop.wait)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    with ThreadPoolExecutor(1) as pool:
        listener = pool.submit(asyncio.run, until_stopped())
        try:
            yield heard
        finally:
            stop.set()
    listener.result()
