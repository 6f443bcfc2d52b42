"""From stored tables to a stored report, in a worker process.

The compiled kernels are imported inside the functions, so that the API's process never loads them.
"""

from datetime import datetime

import polars as pl

from troth_backtest.scoring_batches import store_batch
from troth_contracts.backtests import BacktestBasis, BacktestRecord, BacktestReport
from troth_contracts.calendars import MAX_DATES
from troth_contracts.errors import FailedPrecondition
from troth_contracts.protocol import MODEL
from troth_contracts.scoring import ScoringBatch
from troth_domain.backtests import snapshot_of
from troth_domain.datasets import build_of, table_of
from troth_domain.job_inputs import JobInputs
from troth_ledger.canonical import canonical
from troth_records.snapshots import check_files, load_events, load_source
from troth_runtime.blobs import Blobs
from troth_tables.erasure import drop_erased, read_erased
from troth_tables.roles import Role
from troth_tables.storage import from_parquet
from troth_timeline.backtest.cutoffs import Period
from troth_timeline.backtest.terms import (
    Terms,
    alert_budget,
    binary_labels,
    default_window,
    replayable,
)
from troth_timeline.events import Source
from troth_timeline.progress import Progress


def period_of_anchors(blobs: Blobs, inputs: JobInputs) -> Period:
    """Where a dataset's anchors lie. It reads no outcome."""
    stored = blobs.get(table_of(inputs.dataset).blob)
    replayable(pl.read_parquet_schema(stored), inputs.labels)
    rows = from_parquet(stored, ["anchor", "split"])
    ends = pl.min("anchor").alias("first"), pl.max("anchor").alias("last")
    tests = rows.filter(split="test")
    if tests.is_empty():
        raise FailedPrecondition("split_empty", "The dataset has no test targets to replay.")
    anchors = tests["anchor"].unique().sort().head(MAX_DATES + 1).to_list()
    return Period(rows.select(ends).row(0), tests.select(ends).row(0), anchors)


def later_events(blobs: Blobs, inputs: JobInputs) -> list[datetime]:
    """The first distinct instants after the window: one more than a backtest can take."""
    times = load_events(blobs, snapshot_of(inputs), ["time"])["time"]
    later = times.filter(times > build_of(inputs.dataset).window.end)
    return later.unique().sort().head(MAX_DATES + 1).to_list()


def default_windows(blobs: Blobs, inputs: JobInputs) -> list[float]:
    """Each label's useful window. They only space the cutoffs, which no caller sees before the
    backtest is requested."""
    stored = blobs.get(table_of(inputs.dataset).blob)
    labels = replayable(pl.read_parquet_schema(stored), inputs.labels)
    outcomes = [role.column(key) for key in labels for role in (Role.LABEL, Role.OUTCOME_AT)]
    rows = from_parquet(stored, ["entity", "anchor", *outcomes])
    rows, _ = drop_erased(rows, read_erased(map(blobs.get, inputs.erasures)))
    calendar = inputs.dataset.calendar
    return [default_window(rows, key, label, calendar) for key, label in labels.items()]


def next_batch(blobs: Blobs, inputs: JobInputs, job: BacktestRecord) -> ScoringBatch:
    """The events up to the first cutoff that has no sealed answer."""
    cutoff = job.cutoffs[len(job.answers)]
    events = load_events(blobs, snapshot_of(inputs))
    events, _ = drop_erased(events, read_erased(map(blobs.get, inputs.erasures)))
    # The same ids at every cutoff, so that a worker can carry state from one to the next.
    return store_batch(
        blobs,
        events,
        scope=job.backtest_id,
        cutoff=cutoff,
        place=(len(job.answers) + 1, len(job.cutoffs)),
        labels=binary_labels(inputs.labels),
        dataset=inputs.dataset,
    )


def store_report(blobs: Blobs, inputs: JobInputs, job: BacktestRecord, progress: Progress) -> str:
    """This reads outcomes: a receipt comes first."""
    progress("reading the tables", 0)
    from troth_timeline.backtest.full_book import full_book
    from troth_timeline.backtest.replay import replay

    declared, table = inputs.protocol.terms, table_of(inputs.dataset)
    terms = Terms(
        labels=inputs.labels,
        cutoffs=job.cutoffs,
        next_cutoff=job.next_cutoff,
        alert_budget=None if job.alert_at else alert_budget(declared),
        alert_at=job.alert_at or {},
        counting=job.counting or "any_earlier",
        useful_within_days=job.useful_within_days,
        calendar=inputs.dataset.calendar,
        arms=declared.arms,
        observation_time=inputs.model.observation_time,
        opaque_inputs=inputs.model.inputs == "opaque",
        resamples=declared.method.resamples,
        alpha=declared.alpha,
        seed=job.seed,
    )
    dataset = from_parquet(blobs.get(table.blob))
    erased = read_erased(map(blobs.get, inputs.erasures))
    sealed = {inputs.scorer_of(each): each for each in inputs.scores}
    scores = {name: from_parquet(blobs.get(each.blob)) for name, each in sealed.items()}
    comparators = {name: scores.get(name, pl.DataFrame()) for name in declared.comparator_ids}
    if job.outcomes_as_of is None:
        built_from = None
        if inputs.snapshot and inputs.dataset.build:
            events = load_events(blobs, inputs.snapshot, ["entity", "time"])
            built_from = Source(events, inputs.snapshot.censor_clock), inputs.dataset.build
        found = replay(
            terms,
            dataset,
            scores[MODEL],
            comparators,
            built_from=built_from,
            erased=erased,
            progress=progress,
        )
    else:
        build = build_of(inputs.dataset)
        check_files(blobs, snapshot_of(inputs))
        found = full_book(
            terms,
            dataset,
            load_source(blobs, snapshot_of(inputs), build),
            build,
            job.outcomes_as_of,
            lambda place: from_parquet(blobs.get(job.answers[place].blob)),
            comparators,
            erased=erased,
            progress=progress,
        )
    basis = BacktestBasis(
        method_version=job.method_version,
        seed=job.seed,
        resamples=terms.resamples,
        alpha=terms.alpha,
        protocol_fingerprint=inputs.protocol.protocol_fingerprint,
        dataset_fingerprint=table.fingerprint,
        snapshot_fingerprint=inputs.snapshot.table.fingerprint if inputs.snapshot else None,
        bundle_fingerprint=inputs.bundle.bundle_fingerprint if inputs.bundle else None,
        erasures_fingerprint=job.erasures_fingerprint,
        scores_fingerprints={name: each.scores_fingerprint for name, each in sealed.items()},
        cutoff_scores_fingerprints=tuple(each.fingerprint for each in job.answers),
    )
    ids = {"backtest_id", "protocol_id", "dataset_id", "model_id", "bundle_id", "slot"}
    report = BacktestReport(
        **dict(found), **job.model_dump(include=ids), names=inputs.names, recompute=basis
    )
    return blobs.put(canonical(report.document()))
