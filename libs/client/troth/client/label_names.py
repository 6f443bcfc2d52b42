"""Labels by name, among those that a protocol or a dataset has."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from troth.client.calls import Steps
from troth.client.protocols import ProtocolCalls
from troth_contracts.declarations import LabelRecord

Value = TypeVar("Value")


def labels_by_id(label_ids: Iterable[str]) -> Steps[dict[str, LabelRecord]]:
    labels = {}
    for label_id in label_ids:
        labels[label_id] = yield from ProtocolCalls.label(None, label_id)
    return labels


def bind_labels(
    by_name: Mapping[str, Value], known: dict[str, LabelRecord]
) -> Steps[dict[str, Value]]:
    """The same values by label id. A name is looked for in `known` first, so that another team's
    label of that name is no obstacle. A label found elsewhere is added to `known`."""
    by_id = {}
    for name, value in by_name.items():
        near = [label for label in known.values() if name in (label.name, label.label_id)]
        label = near[0] if len(near) == 1 else (yield from ProtocolCalls.label(None, name))
        known[label.label_id] = label
        by_id[label.label_id] = value
    return by_id
