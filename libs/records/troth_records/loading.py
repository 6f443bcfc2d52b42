"""Loading the registry's records, in any service that projects them."""

from collections.abc import Iterable

from troth_contracts.bundles import BundleRecord, SlotRecord
from troth_contracts.errors import NotFound
from troth_contracts.files import FileRecord
from troth_contracts.labels import Label
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS
from troth_domain.erasures import ERASURES, InForce, Table, in_force
from troth_domain.files import FILES, check_bindable
from troth_domain.human_checks import HUMAN_CHECKS
from troth_domain.labels import LABELS
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import BUNDLES, COMPARATORS, MODELS
from troth_domain.scores import SCORES
from troth_domain.slots import SLOTS, slot_id
from troth_domain.snapshots import SNAPSHOTS
from troth_runtime.projection.read_model import ReadModel

REGISTERED = (
    FILES,
    LABELS,
    COMPARATORS,
    PROTOCOLS,
    SNAPSHOTS,
    DATASETS,
    MODELS,
    SCORES,
    HUMAN_CHECKS,
    BUNDLES,
    SLOTS,
    ERASURES,
)
"""The collections of all that is declared or supplied."""


async def labels_of(records: ReadModel, label_ids: Iterable[str]) -> dict[str, Label]:
    return {id_: found.label for id_, found in (await records.get_each(LABELS, label_ids)).items()}


async def erasures_in_force(
    records: ReadModel, *tables: Table | None, before: int | None = None
) -> InForce:
    """Those that bear on `tables`.

    A job passes its own position, to get those that it was made with.
    """
    erasures = await records.list(ERASURES, before=before, oldest_first=True)
    return in_force(erasures, [table for table in tables if table])


async def bindable_file(records: ReadModel, file_id: str, caller: Caller) -> FileRecord:
    file = await records.get(FILES, file_id)
    check_bindable(file, caller)
    return file


async def slot_named(records: ReadModel, name: str) -> SlotRecord:
    if slot := await records.find(SLOTS, slot_id(name, records.project)):
        return slot
    raise NotFound(
        "slot_not_found", f"No slot is called {name[:100]!r}. Activate a bundle in it first."
    )


async def bundle_of(
    records: ReadModel, bundle_id: str | None, slot: str | None = None
) -> BundleRecord | None:
    """A slot is resolved now, and from here on only its bundle matters."""
    if slot is not None:
        bundle_id = (await slot_named(records, slot)).bundle_id
    return await records.get(BUNDLES, bundle_id) if bundle_id else None
