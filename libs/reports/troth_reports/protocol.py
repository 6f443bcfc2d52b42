"""A protocol or a definition, for a terminal or for posting in public."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from troth_contracts.datasets import DatasetRecord, ScoresRecord
from troth_contracts.declarations import ComparatorRecord, LabelRecord, ProtocolRecord
from troth_ledger.canonical import fingerprint
from troth_reports.criteria import criteria_in_words, rules_that_do_not_decide
from troth_reports.formats.markdown import code_block, draw, quote
from troth_reports.formatting import timestamp
from troth_reports.table import Column, Table


def protocol_text(
    protocol: ProtocolRecord, labels: Sequence[LabelRecord], comparators: Sequence[ComparatorRecord]
) -> str:
    document = {
        "protocol_id": protocol.protocol_id,
        "protocol_fingerprint": protocol.protocol_fingerprint,
        "declared": f"{timestamp(protocol.declared_at)} by {protocol.actor}",
        "position": protocol.position,
        "withdrawn": protocol.withdrawal and protocol.withdrawal.reason,
        "labels": {label.label_id: label.label.document() for label in labels},
        "comparators": {one.comparator_id: one.name for one in comparators},
        "must_show": _must_show(protocol, labels),
        "terms": protocol.terms.document(),
        "notices": [*rules_that_do_not_decide(protocol.terms), *protocol.notices],
    }
    return _yaml({key: value for key, value in document.items() if value})


def _must_show(protocol: ProtocolRecord, labels: Sequence[LabelRecord]) -> list[str]:
    """`metrics` and `margins` are plain enough as they stand."""
    names = {label.label_id: label.name for label in labels}
    return criteria_in_words(protocol.terms, names) if protocol.terms.criteria else []


def definition_text(document: Mapping[str, Any], *, markdown: bool) -> str:
    return code_block(_yaml(document), "yaml") if markdown else _yaml(document)


def commitment(
    protocol: ProtocolRecord,
    labels: Sequence[LabelRecord],
    comparators: Sequence[ComparatorRecord],
    dataset: DatasetRecord | None,
    pinned: Sequence[ScoresRecord],
) -> str:
    names = {one.comparator_id: one.name for one in comparators}
    # Each name is quoted here, since the first column mixes names with words of our own.
    frozen = [
        ("Protocol", protocol.protocol_id),
        ("Fingerprint of the terms", protocol.protocol_fingerprint),
        ("Declared", timestamp(protocol.declared_at)),
        ("Ledger position", str(protocol.position)),
        ("Ledger entry's hash", protocol.entry_hash),
        *((f"Label {quote(label.name)}", label.label_id) for label in labels),
        *((f"Comparator {quote(one.name)}", one.comparator_id) for one in comparators),
    ]
    if dataset and dataset.table:
        frozen.append((f"Dataset {quote(dataset.name)}", dataset.table.fingerprint))
    for scores in pinned:
        whose = " ".join(map(quote, filter(None, (names.get(scores.scorer_id), scores.run))))
        frozen.append((f"Scores of {whose}", scores.scores_fingerprint))
    for number, candidate in enumerate(protocol.terms.candidates or (), 1):
        name = quote(candidate.name) if candidate.name else number
        frozen.append((f"Candidate {name}", fingerprint(candidate.configuration)))
    lines = [f"## Pre-registration: {quote(protocol.name)}", ""]
    if protocol.withdrawal:
        lines += [f"**Withdrawn:** {quote(protocol.withdrawal.reason, limit=2000)}", ""]
    if must_show := _must_show(protocol, labels):
        lines += [
            "A model must show that:",
            "",
            *(f"- {quote(it, limit=2000)}" for it in must_show),
            "",
        ]
    lines += draw(Table([Column("Frozen", "word"), Column("Value")], frozen))
    lines += ["", "The fingerprint is the SHA-256 of these terms in RFC 8785 canonical form.", ""]
    return "\n".join([*lines, code_block(json.dumps(protocol.terms.document(), indent=2), "json")])


def _yaml(document: Mapping[str, Any]) -> str:
    return yaml.safe_dump(
        dict(document), sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    ).rstrip()
