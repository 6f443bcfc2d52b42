"""What a worker needs for a study's tables, and keeping its index level with its batches."""

from troth_contracts.protocol import MODEL
from troth_contracts.studies import StudyRecord
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import COMPARATORS, MODELS
from troth_domain.studies import BATCHES
from troth_protocol_registry.studies import index
from troth_protocol_registry.studies.index import Head
from troth_protocol_registry.studies.work import StudyWork
from troth_records.loading import labels_of
from troth_runtime.jobs.workers import Workers
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime
from troth_tables.names import fold
from troth_tables.overlap.hashes import Hasher

_BATCHES_AT_ONCE = 100


async def load_work(
    runtime: Runtime, key: bytes, records: ReadModel, study: StudyRecord
) -> StudyWork:
    terms = (await records.get(PROTOCOLS, study.protocol_id)).terms
    comparators = await records.get_each(COMPARATORS, terms.comparator_ids)
    names = {id_: each.name for id_, each in comparators.items()}
    model = (await records.get(MODELS, study.model_id)).name
    # A new version of the model in production has its comparator's name.
    scorers = {study.model_id: MODEL if fold(model) in map(fold, names.values()) else model} | names
    labels = await labels_of(records, study.labels)
    return StudyWork(
        runtime.settings, runtime.name, runtime.blobs, key, study, terms, labels, scorers
    )


async def level_index(runtime: Runtime, workers: Workers, work: StudyWork) -> None:
    """Index every batch that the study's record counts. That is mostly the last one alone."""
    study, key_id = work.study, Hasher(work.key).key_id
    while study.last_batch_position:
        head = await index.head(runtime.engine, study.study_id)
        # After the head, so that the projection holds whatever another replica has indexed.
        batches = await runtime.records().list(
            BATCHES,
            study_id=study.study_id,
            after=max(head.position - 1, 0),
            oldest_first=True,
            limit=_BATCHES_AT_ONCE,
        )
        if head.position and not (batches and Head.at(batches[0], key_id) == head):
            await workers.run(work.index, head, [])  # The ledger lost its tail, or the key is new.
        elif head.position >= study.last_batch_position:
            return
        else:
            await workers.run(work.index, head, batches[bool(head.position) :])
