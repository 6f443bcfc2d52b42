"""Erasing entities, and deleting what nothing needs."""

from collections.abc import Iterable, Sequence

from troth.client.calls import Steps, call
from troth.client.jobs import result_of
from troth.client.names import Ref, resolve
from troth.client.steps import listed, post
from troth_contracts.erasures import ErasureRecord
from troth_contracts.errors import InvalidArgument
from troth_contracts.event_data import MAX_ERASED_AT_ONCE
from troth_contracts.storage import Garbage

_KEY_BYTES_AT_ONCE = 150_000
"""Escaped as JSON, these still fit in a request."""


class StorageCalls:
    @call
    def erase(
        self,
        entities: str | Iterable[str],
        *,
        datasets: Sequence[Ref] = (),
        snapshots: Sequence[Ref] = (),
        wait: bool = True,
        timeout: float | None = None,
    ) -> Steps[list[ErasureRecord]]:
        """Leave these entities out of all later work, and delete their rows, for good.

        `entities` are keys, exactly as written, and a long list is several erasures. To confine
        it, name `datasets`, or `snapshots`, each with the datasets that are built from it. It
        returns once the rows are gone, or with `wait=False` once they are left out.

        >>> client.erase(["c-1041", "c-2210"], datasets=["may"])
        """
        keys = sorted({entities} if isinstance(entities, str) else set(entities))
        if not keys:
            raise InvalidArgument("entities_required", "Name at least one entity to erase.")
        size = min(MAX_ERASED_AT_ONCE, _KEY_BYTES_AT_ONCE // (max(map(len, keys)) + 1) + 1)
        only: dict[str, list[str]] = {"dataset_ids": [], "snapshot_ids": []}
        for kind, refs in (("dataset", datasets), ("snapshot", snapshots)):
            for ref in [refs] if isinstance(refs, str) else refs:
                only[f"{kind}_ids"].append((yield from resolve(f"{kind}s", ref)))
        records = []
        for start in range(0, len(keys), size):
            batch = keys[start : start + size]
            records.append((yield from post(ErasureRecord, "/v1/erasures", entities=batch, **only)))
        for at, record in enumerate(records if wait else ()):
            path = f"/v1/erasures/{record.erasure_id}"
            records[at] = yield from result_of(ErasureRecord, path, timeout)
        return records

    @call
    def erasures(self, /, *, limit: int | None = None) -> Steps[list[ErasureRecord]]:
        """Erasures, newest first: all, or `limit` of them. `succeeded` means the rows are gone.

        >>> [erasure.status for erasure in client.erasures()]
        """
        return listed(ErasureRecord, "/v1/erasures", limit)

    @call
    def gc(self, *, delete: bool = False) -> Steps[Garbage]:
        """The blobs that nothing needs, which `delete` deletes. For an installation-wide admin.

        >>> client.gc().size
        """
        return post(Garbage, "/v1/files/gc", delete=delete)
