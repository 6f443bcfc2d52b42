"""How studies bear on a look's history: which rows were not new, and which they have spent."""

import numpy as np

from troth_contracts.datasets import DatasetRecord
from troth_domain.datasets import DATASETS
from troth_domain.holdouts import RESTARTS
from troth_domain.overlap_sources import OVERLAP_SOURCES, batch_of
from troth_domain.snapshots import SNAPSHOTS
from troth_domain.standing import EVENTS, History, Overlap, Part
from troth_domain.studies import BATCHES, look_dataset_id
from troth_protocol_registry.overlap.tracker import OverlapTracker
from troth_runtime.projection.read_model import ReadModel


async def load_study_history(
    overlaps: OverlapTracker, dataset: DatasetRecord, records: ReadModel
) -> History:
    """Its overlaps are only the rows that were sealed after the other table came."""
    assert dataset.study is not None
    everywhere, held = records.everywhere(), {}
    if found := await overlaps.of(dataset):
        rows = await overlaps.rows_in_study(dataset)
    for part, overlap in found.items():
        for batch in await records.list(
            BATCHES,
            study_id=dataset.study.study_id,
            holds="predictions",
            after=await _held_since(part, everywhere),
            oldest_first=True,
            limit=1,
        ):
            later = np.packbits(rows >= (batch.first_row or 0), bitorder="little")
            held[part] = overlap._replace(
                targets=overlap.targets & int.from_bytes(later.tobytes(), "little")
            )
    lost_at = max((restart.position for restart in await everywhere.list(RESTARTS)), default=0)
    return History(dataset, {}, (), held, lost_at)


async def _held_since(part: Part, everywhere: ReadModel) -> int:
    owner, split = part
    if batch := batch_of(owner):
        return batch[1]
    if split == EVENTS:
        owner = (await everywhere.get(OVERLAP_SOURCES, owner)).dataset_id or ""
    dataset = await everywhere.get(DATASETS, owner)
    if dataset.snapshot_id:
        return (await everywhere.get(SNAPSHOTS, dataset.snapshot_id)).position
    return dataset.position


async def as_looks(found: dict[Part, Overlap], everywhere: ReadModel) -> dict[Part, Overlap]:
    """A study's first look spends every outcome that the study is given, judged or not."""
    merged = {part: overlap for part, overlap in found.items() if not batch_of(part[0])}
    for (owner, _), overlap in found.items():
        if batch := batch_of(owner):
            first = (look_dataset_id(batch[0], 1), "test")
            if await everywhere.find(DATASETS, first[0]):
                before = merged.get(first, overlap)
                merged[first] = before._replace(targets=before.targets | overlap.targets)
    return merged
