"""What a page can truthfully say of the entries that it was made from."""

from collections.abc import Collection
from dataclasses import dataclass, field

from troth_audit import tree
from troth_audit.checked_rows import AlteredEntry
from troth_audit.context import AuditContext
from troth_audit.kept_checkpoint import KeptCheckpoint
from troth_audit.origin import current_epoch
from troth_contracts.errors import DataLoss, TrothError, Unavailable
from troth_contracts.ledger import Entry
from troth_ledger.checkpoints import Checkpoint
from troth_ledger.merkle import inclusion_spans, proves_inclusion


@dataclass
class ProofResults:
    """Positions, by what became of their proof."""

    checkpoint: Checkpoint | None = None
    proved: set[int] = field(default_factory=set)
    failed: set[int] = field(default_factory=set)
    altered: dict[int, str] = field(default_factory=dict)
    """Those of `failed` whose row disagrees with its own bytes, and how."""
    too_new: set[int] = field(default_factory=set)
    """Past the kept checkpoint, which follows the ledger by about a second."""
    obstacle: TrothError | None = None
    """Why nothing could be checked."""


async def prove_entries(audit: AuditContext, entries: Collection[Entry]) -> ProofResults:
    """Prove each entry's bytes against the checkpoint that is kept outside the database.

    The proofs come from the database, but only the true entry has one that leads to that root.
    """
    altered = {e.position: e.damage.detail for e in entries if isinstance(e, AlteredEntry)}
    entries = [entry for entry in entries if entry.position not in altered]
    try:
        async with audit.database.connection() as connection:
            epoch = await current_epoch(connection)
        kept = await KeptCheckpoint(audit.blobs.store).read(epoch)
        size = kept.size if kept else 0
        paths = {
            entry.position: inclusion_spans(entry.position - 1, size)
            for entry in entries
            if entry.position <= size
        }
        spans = list({span for path in paths.values() for span in path})
        async with audit.database.connection() as connection:
            hashes = dict(zip(spans, await tree.span_hashes(connection, spans), strict=True))
    except (DataLoss, Unavailable) as error:
        return ProofResults(failed=set(altered), altered=altered, obstacle=error)
    found = ProofResults(kept, failed=set(altered), altered=altered)
    for entry in entries:
        if kept and entry.position in paths:
            holds = proves_inclusion(
                [hashes[span] for span in paths[entry.position]],
                leaf=bytes.fromhex(entry.hash),
                index=entry.position - 1,
                size=size,
                root=kept.root,
            )
            (found.proved if holds else found.failed).add(entry.position)
        else:
            found.too_new.add(entry.position)
    return found
