"""Ledgers made in memory, with the service's own code for entries."""

from datetime import UTC, datetime

import msgspec

from troth_ledger.canonical import canonical
from troth_ledger.chain import Head, event_id
from troth_ledger.checkpoints import Checkpoint
from troth_ledger.notes import Signer
from troth_ledger.wire import SentDraft

SIGNER = Signer.generate("example.com/troth")
NOON = datetime(2026, 3, 1, 12, 0, 0, 999_998, tzinfo=UTC)


def extend(head, name, now=NOON):
    version, data = head.position + 1, msgspec.Raw(canonical({"name": name}))
    kind = ("troth.label.declared.v1", "troth.events.label.declared.x")
    draft = SentDraft(*kind, "x", "x", name, "tester", None, data)
    id_ = event_id("protocol-registry", name)
    return head.extend(draft, service="protocol-registry", id=id_, version=version, now=now)[0]


def chain(names):
    """The entries, and the signed checkpoint after each number of them."""
    head, entries = Head(), []
    notes = [Checkpoint(SIGNER.verifier.name, 0, head.tree.root()).signed([SIGNER])]
    for name in names:
        entries.append(extend(head, name))
        checkpoint = Checkpoint(SIGNER.verifier.name, head.position, head.tree.root())
        notes.append(checkpoint.signed([SIGNER]))
    return entries, notes
