"""An injection test's work on its two books, in a worker process.

The compiled kernels are imported inside the functions, so that the API's process never loads them.
"""

import hmac
from typing import TYPE_CHECKING

from troth_backtest.scoring_batches import secret_of, store_batch
from troth_contracts.injection import Fixture, InjectionTestRecord, Overall
from troth_contracts.scoring import ScoringBatch
from troth_domain.job_inputs import JobInputs
from troth_ledger.canonical import canonical
from troth_records.partitions import load_table
from troth_records.snapshots import event_partitions
from troth_runtime.blobs import Blobs
from troth_tables.erasure import drop_erased, read_erased
from troth_timeline.backtest.terms import binary_labels
from troth_timeline.partitions import Without

if TYPE_CHECKING:
    from troth_timeline.injection.books import Books


def _books(blobs: Blobs, inputs: JobInputs, fixture: Fixture) -> "Books":
    from troth_timeline.injection.books import make_books

    labels = binary_labels(inputs.labels)
    if inputs.snapshot is None:
        return make_books(fixture, labels)
    erased = read_erased(map(blobs.get, inputs.erasures))
    events = [Without(it, erased) for it in event_partitions(blobs, inputs.snapshot)]
    return make_books(fixture, labels, (events, inputs.snapshot.censor_clock))


def _erased_from_stream(blobs: Blobs, inputs: JobInputs) -> int:
    if not (inputs.snapshot and inputs.erasures):
        return 0
    erased = read_erased(map(blobs.get, inputs.erasures))
    events = event_partitions(blobs, inputs.snapshot)
    dropped = sum(drop_erased(it.load(["entity"]), erased)[1] for it in events)
    return dropped + inputs.snapshot.table.erased_entities


def check_satisfiable(blobs: Blobs, inputs: JobInputs, fixture: Fixture) -> None:
    from troth_timeline.injection.grading import DetectionCriteria, check_fixture

    books = _books(blobs, inputs, fixture)
    check_fixture(
        DetectionCriteria.of(inputs.protocol.terms), fixture, books, binary_labels(inputs.labels)
    )


def next_batch(blobs: Blobs, inputs: JobInputs, job: InjectionTestRecord) -> ScoringBatch:
    """The planted book, and then the control. Their opaque ids have nothing in common."""
    books = _books(blobs, inputs, job.fixture)
    step = len(job.answers) + 1
    return store_batch(
        blobs,
        books.planted if step == 1 else books.control,
        scope=f"{job.injection_test_id} {step}",
        cutoff=books.cutoff,
        place=(step, 2),
        labels=books.planted_in or binary_labels(inputs.labels),
        dataset=inputs.dataset,
    )


def store_result(
    blobs: Blobs, inputs: JobInputs, job: InjectionTestRecord
) -> tuple[Overall, str, str]:
    """Gives the blobs of the result, and of the keys that were alerted in the control."""
    from troth_timeline.injection.grading import grade

    books, dropped = _books(blobs, inputs, job.fixture), _erased_from_stream(blobs, inputs)
    planted, control = (load_table(blobs, each) for each in job.answers)
    result, keys = grade(
        inputs.protocol.terms,
        binary_labels(inputs.labels),
        job.fixture,
        books,
        planted_scores=planted,
        control_scores=control,
    )
    named = {"protocol_id", "bundle_id", "slot", "snapshot_id", "erasures_fingerprint"}
    result = result.model_copy(update=job.model_dump(include=named) | {"n_erased": dropped})
    salt = hmac.new(secret_of(books.control), b"control alerts", "sha256").hexdigest()
    alerts = canonical({"schema_version": 1, "salt": salt, "keys": keys})
    return result.overall, blobs.put(canonical(result.document())), blobs.put(alerts)
