"""Names in place of ids, for lists that a person reads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from troth.client.clients import Client


def names_of(client: "Client", records: Sequence[object], *fields: str) -> dict[str, str]:
    """By id, for the models, comparators and datasets that those fields refer to."""

    def name(id_: str) -> str:
        if id_.startswith("mdl_"):
            model = client.model(id_)
            return "@".join(filter(None, (model.name, model.version)))
        return (client.comparator(id_) if id_.startswith("cmp_") else client.dataset(id_)).name

    ids = {getattr(record, field) for record in records for field in fields}
    return {id_: name(id_) for id_ in ids}
