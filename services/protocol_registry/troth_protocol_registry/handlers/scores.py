"""Sealing scores."""

from collections.abc import Sequence
from functools import partial

from troth_contracts.datasets import DatasetRecord, ModelRecord, ScoresRecord, ScoresRequest
from troth_contracts.declarations import ComparatorRecord
from troth_contracts.errors import InvalidArgument
from troth_contracts.files import FileRecord
from troth_domain import scores
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS
from troth_domain.labels import LABELS
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import COMPARATORS, MODELS, is_comparator
from troth_domain.scores import SCORES, SealScores
from troth_protocol_registry import table_work
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.handlers.files import use_file
from troth_records.loading import labels_of
from troth_records.sealed import sealed_dataset
from troth_runtime.projection.read_model import ReadModel
from troth_tables.bind.anchored_scores import AnchorColumn


async def load_sealed(request: ScoresRequest, records: ReadModel) -> Sequence[ScoresRecord]:
    return await records.list(SCORES, dataset_id=request.dataset_id, scorer_id=request.scorer_id)


async def seal(context: RegistryContext, caller: Caller, request: ScoresRequest) -> ScoresRecord:
    runtime = context.runtime
    records = await runtime.current()
    dataset = await records.get(DATASETS, request.dataset_id)
    scorer = await _scorer(records, request.scorer_id)
    scores.check_may_seal(caller, request, scorer)
    request = scores.with_defaults(request, dataset, scorer)
    file = await use_file(runtime, records, request.file_id, caller)
    protocol = await records.get(PROTOCOLS, request.protocol_id) if request.protocol_id else None
    mentioned = {
        *dataset.labels,
        *request.columns.labels,
        *(protocol.terms.labels if protocol else ()),
    }
    found = await records.find_each(LABELS, sorted(mentioned))
    labels = {label_id: each.label for label_id, each in found.items() if each}
    scores.check_request(request, dataset, scorer, file, protocol, labels)
    time_unit = dataset.calendar.time_unit
    if request.time_unit and not time_unit:
        raise InvalidArgument(
            "time_unit_mismatch", f"Dataset {dataset.name!r} has dates. Leave out `time_unit`."
        )
    request = request.model_copy(update={"time_unit": time_unit})
    stored, counts = await context.workers.run(
        table_work.store_scores,
        await sealed_dataset(runtime.blobs, records, dataset),
        file,
        request,
        await labels_of(records, dataset.labels),
        protocol.terms if protocol else None,
        scorer.name,
        _anchor_column(dataset, file),
    )
    command = SealScores(caller, request, stored, counts)
    done = await runtime.execute(command, scores.seal, partial(load_sealed, request))
    records = await runtime.at(done.position)
    if done.events:
        return await records.get(SCORES, done.events[0].event_subject())
    first = scores.sealed_for(request, done.state)
    assert first is not None
    return first


def _anchor_column(dataset: DatasetRecord, file: FileRecord) -> AnchorColumn | None:
    if not (dataset.columns and dataset.columns.anchor):
        return None
    same_file = file.digest == dataset.file_digest
    return AnchorColumn(dataset.columns.anchor, dataset.timezone, dataset.date_format, same_file)


async def _scorer(records: ReadModel, scorer_id: str) -> ModelRecord | ComparatorRecord:
    if is_comparator(scorer_id):
        return await records.get(COMPARATORS, scorer_id)
    return await records.get(MODELS, scorer_id)
