"""Handing out a dataset's rows. Outcomes leave only after their receipt is on the ledger."""

from troth_contracts.columns import Split
from troth_contracts.datasets import DatasetRecord
from troth_contracts.errors import PermissionDenied
from troth_contracts.holdouts import Purpose
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS, snapshot_id_of
from troth_domain.erasures import ERASURES, covers
from troth_domain.holdouts import export_look
from troth_domain.snapshots import SNAPSHOTS
from troth_domain.studies import BATCHES, STUDIES, check_has_ended, look_dataset_id
from troth_protocol_registry import event_work, step_work, table_work
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.event_work import Format
from troth_protocol_registry.studies.work import export_batches
from troth_records.loading import labels_of
from troth_records.sealed import SealedDataset, sealed_dataset

_SPLITS: tuple[Split, ...] = ("train", "validation", "test")


async def rows(
    context: RegistryContext,
    caller: Caller,
    dataset_id: str,
    split: Split,
    outcomes: bool | None,
    format: Format,
) -> bytes:
    with_outcomes = split != "test" if outcomes is None else outcomes
    if with_outcomes and split == "test":
        caller.require("steward", "export test outcomes")
    records = await context.runtime.current()
    dataset = await records.get(DATASETS, dataset_id)
    sealed = await sealed_dataset(context.runtime.blobs, records, dataset)
    if with_outcomes:
        await _take_receipt(context, caller, dataset, split, "development")
    else:
        await _check_whole(context, caller, dataset, sealed, split)
    labels = await labels_of(records, dataset.labels)
    export = event_work.export_rows if dataset.snapshot_id else table_work.export_rows
    return await context.workers.run(
        export, sealed, labels, split, with_outcomes, format, dataset.calendar
    )


async def past_events(
    context: RegistryContext,
    caller: Caller,
    dataset_id: str,
    split: Split,
    most: int | None,
    format: Format,
) -> bytes:
    records = await context.runtime.current()
    dataset = await records.get(DATASETS, dataset_id)
    snapshot = await records.get(SNAPSHOTS, snapshot_id_of(dataset))
    sealed = await sealed_dataset(context.runtime.blobs, records, dataset)
    await _check_whole(context, caller, dataset, sealed, split)
    return await context.workers.run(
        event_work.export_past_events, sealed, snapshot, split, most, format, dataset.calendar
    )


async def table(context: RegistryContext, caller: Caller, dataset_id: str) -> bytes:
    records = await context.runtime.current()
    dataset = await records.get(DATASETS, dataset_id)
    sealed = await sealed_dataset(context.runtime.blobs, records, dataset)
    for split in _SPLITS:
        await _take_receipt(context, caller, dataset, split, "verification")
    return await context.workers.run(table_work.export_table, sealed)


async def batches(context: RegistryContext, caller: Caller, study_id: str) -> bytes:
    """Those that came before the study's last look, for checking its dataset against them."""
    runtime = context.runtime
    records = await runtime.current()
    check_has_ended(study := await records.get(STUDIES, study_id))
    dataset = await records.get(DATASETS, look_dataset_id(study_id, study.looks_opened))
    await _take_receipt(context, caller, dataset, "test", "verification")
    found = await records.list(BATCHES, study_id=study_id, before=dataset.position)
    erasures = [it.list_blob for it in await records.list(ERASURES) if covers(it.only, dataset)]
    return await context.workers.run(export_batches, runtime.blobs, found, erasures)


async def _check_whole(
    context: RegistryContext,
    caller: Caller,
    dataset: DatasetRecord,
    sealed: SealedDataset,
    split: Split,
) -> None:
    if split != "test" or dataset.snapshot_id is None or caller.has("steward"):
        return
    if len(await context.workers.run(step_work.sizes, sealed)) > 1:
        raise PermissionDenied(
            "export_only_in_steps",
            f"Entities of dataset {dataset.name!r} have several test anchors, and a later one "
            "shows the outcome of an earlier. Score them in steps, with `troth score --model NAME "
            "--with MODULE:FUNCTION`, or ask a steward to export them and run the model.",
        )


async def _take_receipt(
    context: RegistryContext, caller: Caller, dataset: DatasetRecord, split: Split, purpose: Purpose
) -> None:
    if dataset.study:
        check_has_ended(await context.runtime.get(STUDIES, dataset.study.study_id))
    if dataset.counts and dataset.counts.splits.get(split):
        await context.looks.take(caller, export_look(caller, dataset, split, purpose))
