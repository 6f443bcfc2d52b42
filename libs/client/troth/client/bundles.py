"""Bundles and slots."""

from typing import Any

from troth.client.calls import Steps, call
from troth.client.names import Ref, id_of, matches, name_and_version, resolve
from troth.client.steps import get, listed, post, segment
from troth_contracts.bundles import BundleRecord, SlotMove, SlotRecord


def bundle_id(bundle: Ref) -> Steps[str]:
    """A bundle may be `NAME@VERSION`."""
    if not id_of("bundles", bundle) and not (yield from matches("bundles", str(bundle))):
        name, version = name_and_version(str(bundle))
        return (yield from resolve("bundles", name, version=version))
    return (yield from resolve("bundles", bundle))


class BundleCalls:
    @call
    def add_bundle(
        self,
        model: Ref,
        *,
        name: str | None = None,
        version: str | None = None,
        artifact_digest: str | None = None,
        configuration: Any = None,
    ) -> Steps[BundleRecord]:
        """Release a model. `name`, `version` and `artifact_digest` default to the model's.

        `configuration` is any JSON that describes the release.

        >>> bundle = client.add_bundle("gbdt@3")
        """
        return (
            yield from post(
                BundleRecord,
                "/v1/bundles",
                model_id=(yield from resolve("models", model)),
                name=name,
                version=version,
                artifact_digest=artifact_digest,
                configuration=configuration,
            )
        )

    @call
    def bundle(self, bundle: Ref) -> Steps[BundleRecord]:
        """A bundle by id or `NAME[@VERSION]`.

        >>> client.bundle("gbdt@3").artifact_digest
        """
        return (yield from get(BundleRecord, f"/v1/bundles/{(yield from bundle_id(bundle))}"))

    @call
    def bundles(self, /, *, limit: int | None = None, **filters: str) -> Steps[list[BundleRecord]]:
        """Bundles, newest first: all, or `limit` of them.

        Filter by `name`, `version` or `model_id`.

        >>> client.bundles(name="gbdt")
        """
        return listed(BundleRecord, "/v1/bundles", limit, **filters)

    @call
    def activate(self, slot: str, bundle: Ref, *, reason: str | None = None) -> Steps[SlotMove]:
        """Make `bundle` the active one in `slot`. The first activation makes the slot.

        The `reason` is kept on the ledger.

        >>> client.activate("live", "gbdt@3", reason="Passed in May.")
        """
        path = f"/v1/slots/{segment(slot)}/activations"
        chosen = yield from bundle_id(bundle)
        return (yield from post(SlotMove, path, bundle_id=chosen, reason=reason))

    @call
    def roll_back(self, slot: str, *, reason: str | None = None) -> Steps[SlotMove]:
        """Return to the bundle that was active before this one.

        Every reader can see the `reason`.

        >>> client.roll_back("live", reason="Too many alerts.")
        """
        active = (yield from BundleCalls.slot(self, slot)).bundle_id
        path = f"/v1/slots/{segment(slot)}/rollbacks"
        return (yield from post(SlotMove, path, from_bundle_id=active, reason=reason))

    @call
    def slot(self, slot: str) -> Steps[SlotRecord]:
        """A slot by name, with its active bundle.

        >>> client.slot("live").bundle_id
        """
        return get(SlotRecord, f"/v1/slots/{segment(slot)}")

    @call
    def slots(self, /, *, limit: int | None = None) -> Steps[list[SlotRecord]]:
        """Slots, newest first: all, or `limit` of them.

        >>> [slot.slot for slot in client.slots()]
        """
        return listed(SlotRecord, "/v1/slots", limit)

    @call
    def slot_moves(self, slot: str, *, limit: int | None = None) -> Steps[list[SlotMove]]:
        """A slot's activations and rollbacks, newest first: all, or `limit` of them.

        >>> client.slot_moves("live", limit=2)
        """
        return listed(SlotMove, f"/v1/slots/{segment(slot)}/activations", limit)
