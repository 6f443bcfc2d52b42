"""The registry's work on tables, which runs in worker processes."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.columns import Split
from troth_contracts.datasets import DatasetCounts, DatasetRequest, ScoresRequest
from troth_contracts.errors import InvalidArgument
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.datasets import StoredDataset
from troth_judging import scores as against_terms
from troth_judging.leakage import refuse_leakage
from troth_records.sealed import SealedDataset, SealedInputs, store_table
from troth_records.uploads import read_file
from troth_runtime.blobs import Blobs
from troth_tables.alignment import check_scores
from troth_tables.bind.anchored_scores import AnchorColumn, bind_scores_at_anchors
from troth_tables.bind.datasets import bind_dataset, dataset_counts
from troth_tables.bind.entities import refuse_unclear_dataset
from troth_tables.bind.long import LongTable
from troth_tables.bind.long_scores import one_row_for_each_case
from troth_tables.bind.stored_keys import former_identity, has_only_stored_keys, with_accents_apart
from troth_tables.bind.times import calendar_of
from troth_tables.calendars import with_counted_times
from troth_tables.erasure import are_erased
from troth_tables.export import export, with_class_names
from troth_tables.overlap.sketch import sketch
from troth_tables.read.reader import read_table
from troth_tables.read.table import Table
from troth_tables.roles import Role
from troth_tables.storage import to_parquet

_WITHOUT_OUTCOMES = f"^(entity|anchor|target|split|{Role.SLICE.prefix}.*|{Role.FEATURE.prefix}.*)$"


def warm() -> None:
    read_table(b"entity,score\na,1\n", name="warm.csv")


def _read_scores(dataset: SealedDataset, file: FileRecord, request: ScoresRequest) -> Table:
    """A row that looks like a total is a target if the dataset has it, as those of 0.1.0 may."""
    try:
        return read_file(dataset.blobs, file, request, again=True)
    except InvalidArgument as refusal:
        if refusal.reason == "totals_row":
            table = read_file(dataset.blobs, file, request, keep_totals=True)
            if has_only_stored_keys(table, request.columns, dataset.whole()):
                return table
        raise


def store_dataset(
    blobs: Blobs, frame: pl.DataFrame, holdout_key: bytes, former: pl.DataFrame | None = None
) -> StoredDataset:
    """`former` has the rows' keys as 0.1.0 read them, under which they may have been spent."""
    keyed = sketch(frame, holdout_key)
    if (former := with_accents_apart(frame) if former is None else former) is not None:
        keyed = keyed.also_under(sketch(frame.with_columns(former), holdout_key))
    return StoredDataset(
        store_table(blobs, frame),
        blobs.put(keyed.to_bytes()),
        DatasetCounts.model_validate(dataset_counts(frame)),
    )


def store_uploaded_dataset(
    blobs: Blobs,
    file: FileRecord,
    request: DatasetRequest,
    labels: Mapping[str, Label],
    holdout_key: bytes,
) -> StoredDataset:
    table = read_file(blobs, file, request)
    if request.case:
        table = LongTable.of(table, by=None, case=request.case).by_case(request.columns.names(), {})
    frame = bind_dataset(table, request.columns, labels, request.temporal_plan)
    former = former_identity(table, request.columns, frame)
    if not request.independent:
        ranks = any(label.task == "ranking" for label in labels.values())
        refuse_unclear_dataset(table, request.columns, ranks=ranks)
    anchor = request.columns.anchor
    calendar = calendar_of(table, anchor) if anchor else Calendar()
    del table
    stored = store_dataset(blobs, frame, holdout_key, former)
    return stored._replace(timezone=calendar.timezone, time_unit=calendar.time_unit)


def store_scores(
    dataset: SealedDataset,
    file: FileRecord,
    request: ScoresRequest,
    labels: Mapping[str, Label],
    terms: ProtocolTerms | None,
    scorer_name: str,
    anchor: AnchorColumn | None = None,
) -> tuple[StoredTable, dict[str, int]]:
    targets = dataset.whole(pl.exclude(f"^{Role.FEATURE.prefix}.*$"))
    table = _read_scores(dataset, file, request)
    if request.columns.case:
        table = one_row_for_each_case(
            table, request.columns, labels, anchor.name if anchor else None
        )
    frame = bind_scores_at_anchors(table, request.columns, labels, targets, anchor, request.split)
    del table
    # An erased entity needs no score, and one that has a score all the same is no slip.
    frame = dataset.without_erased(frame)
    erased = are_erased(targets["entity"], dataset.erased())
    targets = targets.with_columns(
        split=pl.when(erased).then(pl.lit("excluded")).otherwise("split")
    )
    scorer = request.scorer_id if terms and request.scorer_id in terms.comparator_ids else MODEL
    # Only a model's silence has a fallback.
    may_be_silent = scorer == MODEL and terms and terms.method.unanswered
    partial = request.partial or bool(may_be_silent)
    counts = check_scores(targets, frame, split=request.split, partial=partial, name=file.name)
    if terms is not None:
        judged = {label_id: labels[label_id] for label_id in terms.labels}
        against_terms.check_scores(
            terms, judged, targets, scorer, frame, split=request.split, names={scorer: scorer_name}
        )
        if request.split == "test":
            refuse_leakage(terms, targets)
    return store_table(dataset.blobs, frame), {name: int(n) for name, n in counts.items()}  # type: ignore[call-overload]


def export_rows(
    dataset: SealedDataset,
    labels: Mapping[str, Label],
    split: Split,
    with_outcomes: bool,
    format: Literal["parquet", "csv"],
    calendar: Calendar,
) -> bytes:
    rows = with_counted_times(dataset.load()[0].filter(pl.col("split") == split), calendar)
    if not with_outcomes:
        return export(rows.select(pl.col(_WITHOUT_OUTCOMES)), format)
    return export(with_class_names(rows, labels), format)


def export_table(dataset: SealedDataset) -> bytes:
    return to_parquet(dataset.load()[0])


def check_references(inputs: SealedInputs) -> None:
    """All that can be checked of a `before_answers` protocol with no outcome read."""
    targets, _ = inputs.dataset.load()
    inputs.check(targets, inputs.load_scores(), "test")


def check_winnable(inputs: SealedInputs) -> None:
    # These load the compiled kernel and scikit-learn, which no other work here needs.
    from troth_judging import winnability
    from troth_judging.safeguards.fitting import fit_safeguards

    terms, (targets, _), seed = inputs.terms, inputs.dataset.load(), inputs.terms.seed or 0
    arms = fit_safeguards(targets, inputs.labels, terms.arms, seed).scores(targets)
    references = inputs.load_scores() | {arm: {"": frame} for arm, frame in arms.items()}
    winnability.check_winnable(terms, inputs.labels, targets, references, seed)
