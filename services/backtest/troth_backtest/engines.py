"""From stored tables to a stored report, in a worker process.

The compiled kernels are imported inside the functions, so that the API's process never loads them.
"""

from collections.abc import Iterable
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
from troth_records.partitions import partition_map, partitions_of
from troth_records.sealed import SealedDataset
from troth_records.snapshots import check_files, event_partitions, load_source
from troth_runtime.blobs import Blobs
from troth_tables.erasure import read_erased
from troth_tables.roles import Role
from troth_tables.storage import from_parquet
from troth_timeline.backtest.cutoffs import Period
from troth_timeline.backtest.terms import (
    Terms,
    alert_budget,
    binary_labels,
    default_window,
    longest_wait,
    replayable,
)
from troth_timeline.events import Source
from troth_timeline.partitions import Without, columns_of
from troth_timeline.progress import Progress


def period_of_anchors(blobs: Blobs, inputs: JobInputs) -> Period:
    """Where a dataset's anchors lie. It reads no outcome."""
    dataset = partitions_of(blobs, table_of(inputs.dataset))
    replayable(columns_of(dataset), inputs.labels)
    anchor, tested = pl.col("anchor"), pl.col("split") == "test"
    # Of each partition, only the anchors that could be the ends or the first of the whole.
    some = (
        anchor.is_in(anchor.filter(tested).unique().bottom_k(MAX_DATES + 1).implode())
        | (anchor == anchor.min().over(tested))
        | (anchor == anchor.max().over(tested))
    )
    rows = pl.concat(it.load(["anchor", "split"]).filter(some).unique() for it in dataset)
    ends = anchor.min().alias("first"), anchor.max().alias("last")
    tests = rows.filter(tested)
    if tests.is_empty():
        raise FailedPrecondition("split_empty", "The dataset has no test targets to replay.")
    return Period(rows.select(ends).row(0), tests.select(ends).row(0), _earliest([tests["anchor"]]))


def later_events(blobs: Blobs, inputs: JobInputs) -> list[datetime]:
    """The first distinct instants after the window."""
    end, events = build_of(inputs.dataset).window.end, event_partitions(blobs, snapshot_of(inputs))
    return _earliest(it.load(["time"]).filter(pl.col("time") > end)["time"] for it in events)


def _earliest(parts: Iterable[pl.Series]) -> list[datetime]:
    """One more distinct instant than a backtest can take."""
    found = pl.concat(instants.unique().bottom_k(MAX_DATES + 1) for instants in parts)
    return found.unique().sort().head(MAX_DATES + 1).to_list()


def default_windows(blobs: Blobs, inputs: JobInputs) -> list[float]:
    """Each label's useful window. They only space the cutoffs, which no caller sees before the
    backtest is requested."""
    dataset = SealedDataset(blobs, table_of(inputs.dataset), tuple(inputs.erasures))
    labels = replayable(columns_of(dataset.partitions()), inputs.labels)
    outcomes = [role.column(key) for key in labels for role in (Role.LABEL, Role.OUTCOME_AT)]
    waits = dict.fromkeys(labels, 0)
    for rows in dataset.in_turn(["entity", "anchor", *outcomes]):
        for key, label in labels.items():
            waits[key] = max(waits[key], longest_wait(rows, key, label, inputs.dataset.calendar))
    return [default_window(label, waits[key]) for key, label in labels.items()]


def next_batch(blobs: Blobs, inputs: JobInputs, job: BacktestRecord) -> ScoringBatch:
    """The events up to the first cutoff that has no sealed answer."""
    erased = read_erased(map(blobs.get, inputs.erasures))
    # The same ids at every cutoff, so that a worker can carry state from one to the next.
    return store_batch(
        blobs,
        [Without(it, erased) for it in event_partitions(blobs, snapshot_of(inputs))],
        scope=job.backtest_id,
        cutoff=job.cutoffs[len(job.answers)],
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
    dataset = partitions_of(blobs, table)
    erased = read_erased(map(blobs.get, inputs.erasures))
    sealed = {inputs.scorer_of(each): each for each in inputs.scores}
    scores = {name: from_parquet(blobs.get(each.blob)) for name, each in sealed.items()}
    comparators = {name: scores.get(name, pl.DataFrame()) for name in declared.comparator_ids}
    with partition_map() as each:
        if job.outcomes_as_of is None:
            built_from = None
            if inputs.snapshot and inputs.dataset.build:
                events = event_partitions(blobs, inputs.snapshot)
                built_from = Source(events, inputs.snapshot.censor_clock), inputs.dataset.build
            found = replay(
                terms,
                dataset,
                scores[MODEL],
                comparators,
                built_from=built_from,
                erased=erased,
                each=each,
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
                [partitions_of(blobs, answer) for answer in job.answers],
                comparators,
                erased=erased,
                each=each,
                progress=progress,
            )
    counted = table if job.outcomes_as_of is None else snapshot_of(inputs).table
    found = found.model_copy(update={"n_erased": found.n_erased + counted.erased_entities})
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
